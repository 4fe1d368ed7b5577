//! Where the bodies to send come from: an argument, files or standard input.

use std::collections::VecDeque;
use std::io::{self, Cursor, IsTerminal};
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use bytesize::ByteSize;
use clap::Args;
use ferrymq_client::Body;
use tokio::fs::File;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, BufReader};

use crate::compose::BodyType;

/// Above what brokers take by default, and low enough to refuse an endless input quickly.
const MAX_BODY: ByteSize = ByteSize::gib(1);
const BUFFER_SIZE: usize = 64 << 10;

#[derive(Debug, Args)]
pub struct Input {
    /// The body [default: standard input]
    text: Option<String>,
    /// Take a body from each of these files
    #[arg(long, short, value_name = "PATH", num_args = 1.., conflicts_with = "text")]
    file: Vec<PathBuf>,
    /// Make a message of each line that is not empty
    #[arg(long)]
    lines: bool,
}

/// Reads one body after another. A file is opened when its turn comes.
pub struct Bodies {
    body_type: BodyType,
    by_line: bool,
    current: Option<Source>,
    files: VecDeque<PathBuf>,
}

struct Source {
    name: String,
    reader: BufReader<Box<dyn AsyncRead + Unpin>>,
    line: u64,
}

impl Input {
    pub fn bodies(self, body_type: BodyType) -> Result<Bodies> {
        let Self { text, file, lines } = self;
        let is_empty = body_type == BodyType::Empty;
        ensure!(
            !is_empty || (text.is_none() && file.is_empty() && !lines),
            "--body empty takes no input"
        );
        // A mistyped name should be found before anything is sent.
        for path in &file {
            path.metadata().with_context(|| format!("cannot read {}", path.display()))?;
        }
        let current = match text.or(is_empty.then(String::new)) {
            Some(text) => Some(Source::new("the text", Cursor::new(text))),
            None => file.is_empty().then(Source::standard_input),
        };
        Ok(Bodies { body_type, by_line: lines, current, files: file.into() })
    }
}

impl Bodies {
    pub async fn next(&mut self) -> Result<Option<Body>> {
        loop {
            let Some(source) = &mut self.current else {
                let Some(path) = self.files.pop_front() else { return Ok(None) };
                let file = File::open(&path).await;
                let file = file.with_context(|| format!("cannot read {}", path.display()))?;
                self.current = Some(Source::new(path.display(), file));
                continue;
            };
            let bytes = source.read(self.by_line).await;
            let body =
                bytes.and_then(|bytes| bytes.map(|bytes| self.body_type.read(bytes)).transpose());
            let body = body.with_context(|| match self.by_line {
                true => format!("cannot send line {} of {}", source.line, source.name),
                false => format!("cannot send {}", source.name),
            })?;
            self.current.take_if(|_| !self.by_line || body.is_none());
            if body.is_some() {
                return Ok(body);
            }
        }
    }
}

impl Source {
    fn new(name: impl ToString, reader: impl AsyncRead + Unpin + 'static) -> Self {
        let reader = BufReader::with_capacity(BUFFER_SIZE, Box::new(reader) as Box<_>);
        Self { name: name.to_string(), reader, line: 0 }
    }

    fn standard_input() -> Self {
        if io::stdin().is_terminal() {
            eprintln!("Reading from the terminal; Ctrl-D ends the input");
        }
        Self::new("standard input", tokio::io::stdin())
    }

    /// All that is left, or the next line that is not empty.
    async fn read(&mut self, by_line: bool) -> Result<Option<Vec<u8>>> {
        let mut bytes = Vec::new();
        loop {
            let mut reader = (&mut self.reader).take(MAX_BODY.0 + 1);
            self.line += 1;
            let size = match by_line {
                true => reader.read_until(b'\n', &mut bytes).await?,
                false => reader.read_to_end(&mut bytes).await?,
            };
            ensure!(size as u64 <= MAX_BODY.0, "it is over the limit of {MAX_BODY}");
            if !by_line {
                return Ok(Some(bytes));
            }
            bytes.pop_if(|last| *last == b'\n');
            bytes.pop_if(|last| *last == b'\r');
            if size == 0 || !bytes.is_empty() {
                return Ok((size > 0).then_some(bytes));
            }
        }
    }
}
