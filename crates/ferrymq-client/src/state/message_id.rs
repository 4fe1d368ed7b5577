//! JMSMessageID: the connection's random id and a count. It is text, which every broker's
//! selectors can match.

use std::fmt::{self, Write};

use uuid::Uuid;

#[derive(Debug, Clone, Copy)]
pub(crate) struct MessageId {
    connection: Uuid,
    number: u64,
}

impl fmt::Display for MessageId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "ID:{}-{}", self.connection.simple(), self.number)
    }
}

pub(super) struct MessageIds {
    last: MessageId,
    text: String,
}

impl MessageIds {
    pub fn new(connection: Uuid) -> Self {
        let last = MessageId { connection, number: 0 };
        Self { last, text: last.to_string() }
    }

    /// The next id, and its text.
    #[inline]
    pub fn next(&mut self) -> (MessageId, &str) {
        self.last.number += 1;
        // Nine times in ten only the last digit changes.
        match (self.last.number % 10) as u8 {
            0 => {
                self.text.clear();
                // Writing to a string cannot fail.
                let _ = write!(self.text, "{}", self.last);
            }
            digit => {
                self.text.pop();
                self.text.push(char::from(b'0' + digit));
            }
        }
        (self.last, &self.text)
    }
}
