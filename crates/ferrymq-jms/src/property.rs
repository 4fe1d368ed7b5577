//! The names of properties that have a meaning of their own.

/// The group of a message; AMQP's `group-id`.
pub const GROUP_ID: &str = "JMSXGroupID";
/// The position of a message in its group; AMQP's `group-sequence`.
pub const GROUP_SEQUENCE: &str = "JMSXGroupSeq";
/// The user who sent a message; AMQP's `user-id`.
pub const USER_ID: &str = "JMSXUserID";
/// How often a received message has been delivered, counting from 1.
pub const DELIVERY_COUNT: &str = "JMSXDeliveryCount";
/// The group that replies belong to; AMQP's `reply-to-group-id`.
pub const REPLY_TO_GROUP_ID: &str = "JMS_AMQP_REPLY_TO_GROUP_ID";
/// Replaces AMQP's `ttl` in a sent message, for brokers that count from the arrival; 0 omits it.
pub const AMQP_TTL: &str = "JMS_AMQP_TTL";

/// The id by which a broker detects duplicates. It is Artemis' name, so one program serves both.
pub const DUPLICATE_ID: &str = "_AMQ_DUPL_ID";

/// Why a message was dead-lettered; a string.
pub const DEAD_LETTER_REASON: &str = "JMS_FERRYMQ_DeadLetterReason";
/// Where a dead letter came from; a string such as `queue://orders`.
pub const ORIGINAL_DESTINATION: &str = "JMS_FERRYMQ_OriginalDestination";
/// The subscription that a dead letter came from, if any; a string.
pub const ORIGINAL_SUBSCRIPTION: &str = "JMS_FERRYMQ_OriginalSubscription";
/// The expiration that a dead letter had, if any; a long, in milliseconds since the Unix epoch.
pub const ORIGINAL_EXPIRATION: &str = "JMS_FERRYMQ_OriginalExpiration";
