use anyhow::Result;
use ferrymq_jms::{BytesReader, BytesWriter, Error};
use proptest::prelude::*;

use crate::wire::{deliver, seeded};

/// What `java.io.DataOutputStream` writes for the values of the next test.
const JAVA: &[u8] = b"\x01\xfe\xff\xfd\x20\xac\x01\x02\x03\x04\x80\0\0\0\0\0\0\0\
    \x3f\xc0\0\0\xc0\x04\0\0\0\0\0\0\
    \0\x0ea\xc0\x80\xc3\xa9\xe2\x82\xac\xed\xa0\xbc\xed\xbd\xb5\x09\x08";

#[test]
fn primitives_are_laid_out_as_java_does() -> Result<()> {
    let mut writer = BytesWriter::new();
    writer.write_bool(true).write_i8(-2).write_i16(-3).write_char('€')?;
    writer.write_i32(0x0102_0304).write_i64(i64::MIN).write_f32(1.5).write_f64(-2.5);
    writer.write_utf("a\0é€🍵")?.write_bytes(&[9, 8]);
    let received = deliver(&writer.into());
    assert_eq!(received.bytes()?, JAVA);

    let mut reader = received.bytes_reader()?;
    assert!(reader.read_bool()?);
    assert_eq!((reader.read_i8()?, reader.read_i16()?, reader.read_char()?), (-2, -3, '€'));
    assert_eq!((reader.read_i32()?, reader.read_i64()?), (0x0102_0304, i64::MIN));
    assert_eq!((reader.read_f32()?, reader.read_f64()?), (1.5, -2.5));
    assert_eq!(reader.read_utf()?, "a\0é€🍵");
    assert_eq!(reader.read_bytes(2)?, [9, 8][..]);
    assert_eq!(reader.read_u8(), Err(Error::MessageEof));

    reader.reset();
    assert_eq!((reader.read_u8()?, reader.read_u8()?, reader.read_u16()?), (1, 254, 65533));
    Ok(())
}

#[test]
fn a_read_past_the_end_consumes_nothing() {
    let mut reader = BytesReader::new(vec![0, 2, b'a']);
    assert_eq!(reader.read_i32(), Err(Error::MessageEof));
    assert_eq!(reader.read_utf(), Err(Error::MessageEof));
    assert_eq!(reader.read_bytes(usize::MAX), Err(Error::MessageEof));
    assert_eq!(reader.remaining(), [0, 2, b'a']);
}

#[test]
fn malformed_text_consumes_nothing() {
    let cases: [&[u8]; 4] =
        [b"\0\x01\x80", b"\0\x01\xc3\xa9", b"\0\x04\xf0\x9f\x8d\xb5", b"\0\x03\xed\xa0\xbc"];
    for bytes in cases {
        let mut reader = BytesReader::new(bytes);
        assert!(matches!(reader.read_utf(), Err(Error::MessageFormat(_))), "{bytes:x?}");
        assert_eq!(reader.remaining(), bytes);
    }
    let mut surrogate = BytesReader::new(vec![0xd8, 0x3c]);
    assert!(matches!(surrogate.read_char(), Err(Error::MessageFormat(_))));
    assert_eq!(surrogate.read_u16(), Ok(0xd83c));
}

#[test]
fn what_does_not_fit_is_not_written() -> Result<()> {
    let mut writer = BytesWriter::new();
    assert!(writer.write_char('🍵').is_err());
    assert!(writer.write_utf(&"\0".repeat(32_768)).is_err());
    assert_eq!(writer, BytesWriter::new());
    writer.write_utf(&"x".repeat(65_535))?;
    assert_eq!(BytesReader::new(writer).read_utf()?.len(), 65_535);
    Ok(())
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn any_text_survives_modified_utf8(chars in any::<Vec<char>>()) {
        let text = String::from_iter(chars);
        let mut writer = BytesWriter::new();
        writer.write_utf(&text)?;
        let mut reader = BytesReader::new(writer);
        prop_assert!(!reader.remaining()[2..].contains(&0));
        prop_assert_eq!(reader.read_utf()?, text);
    }
}
