//! The JMS conversion table.

use ferrymq_jms::{Error, FromValue, Map, Value};

/// `+` if the value reads as `T`, `n` for a number format error and `-` for a message format error.
fn outcome<T: FromValue>(value: &Value) -> char {
    match value.to::<T>() {
        Ok(_) => '+',
        Err(Error::NumberFormat(_)) => 'n',
        Err(Error::MessageFormat(_)) => '-',
        Err(other) => panic!("{other}"),
    }
}

#[test]
fn each_type_reads_as_the_specification_lists() {
    let columns = [
        outcome::<bool>,
        outcome::<i8>,
        outcome::<i16>,
        outcome::<char>,
        outcome::<i32>,
        outcome::<i64>,
        outcome::<f32>,
        outcome::<f64>,
        outcome::<String>,
        outcome::<Vec<u8>>,
    ];
    let rows: [(Value, &str); 14] = [
        (true.into(), "+-------+-"),
        (1_i8.into(), "-++-++--+-"),
        (1_i16.into(), "--+-++--+-"),
        ('1'.into(), "---+----+-"),
        (1_i32.into(), "----++--+-"),
        (1_i64.into(), "-----+--+-"),
        (1_f32.into(), "------+++-"),
        (1_f64.into(), "-------++-"),
        ("1".into(), "+++-+++++-"),
        ("one".into(), "+nn-nnnn+-"),
        (vec![1_u8].into(), "---------+"),
        (Value::Null, "+nn-nnnn--"),
        (Value::from_iter([1]), "----------"),
        (Map::new().into(), "----------"),
    ];
    for (value, expected) in rows {
        assert_eq!(String::from_iter(columns.map(|read| read(&value))), expected, "{value:?}");
        assert_eq!(value.to::<Value>().as_ref(), Ok(&value));
    }
}

#[test]
fn widening_keeps_the_number() {
    assert_eq!(Value::Byte(-128).to::<i64>(), Ok(-128));
    assert_eq!(Value::Float(0.1).to::<f64>(), Ok(0.1_f32.into()));
    assert_eq!(Value::from(u8::MAX), Value::Short(255));
    assert_eq!(Value::from(u16::MAX), Value::Int(65_535));
    assert_eq!(Value::from(u32::MAX), Value::Long(4_294_967_295));
}

#[test]
fn null_and_missing_read_as_none_or_false() {
    let map = Map::from([("null", None::<i32>)]);
    for name in ["null", "missing"] {
        assert_eq!(map.get::<Option<i32>>(name), Ok(None));
        assert_eq!(map.get::<Option<String>>(name), Ok(None));
        assert_eq!(map.get::<bool>(name), Ok(false));
    }
}

#[test]
fn strings_are_parsed_as_java_parses_them() {
    let boolean = |text| Value::from(text).to::<bool>().unwrap();
    assert_eq!(["tRuE", "yes", " true"].map(boolean), [true, false, false]);

    let byte = |text| Value::from(text).to::<i8>().ok();
    assert_eq!(["+5", "-128"].map(byte), [Some(5), Some(-128)]);
    assert_eq!(["128", " 5", "5.0", "", "0x5"].map(byte), [None; 5]);

    let double = |text| Value::from(text).to::<f64>().ok();
    assert_eq!([" 1.5\n", "1.5f", "15e-1D", "+.15E1"].map(double), [Some(1.5); 4]);
    assert_eq!(double("-Infinity"), Some(f64::NEG_INFINITY));
    assert!(double("NaN").unwrap().is_nan());
    assert_eq!(["inf", "nan", "infinity", "", ".", "1,5", "1ff"].map(double), [None; 7]);
}

#[test]
fn floats_are_spelled_as_java_spells_them() {
    let cases: [(Value, &str); 13] = [
        (1.0.into(), "1.0"),
        ((-0.0).into(), "-0.0"),
        (0.001.into(), "0.001"),
        (0.000_99.into(), "9.9E-4"),
        (9_999_999.0.into(), "9999999.0"),
        (1e7.into(), "1.0E7"),
        (f64::MAX.into(), "1.7976931348623157E308"),
        (f64::NAN.into(), "NaN"),
        (f64::NEG_INFINITY.into(), "-Infinity"),
        (0.1_f32.into(), "0.1"),
        (0.001_f32.into(), "0.001"),
        (f32::MAX.into(), "3.4028235E38"),
        (f32::INFINITY.into(), "Infinity"),
    ];
    for (value, text) in cases {
        assert_eq!(value.to::<String>().unwrap(), text);
    }
}

#[test]
fn an_error_names_the_entry_and_quotes_little_of_its_text() {
    let map = Map::from([("n", Value::Long(1)), ("text", format!("\n{}", "é".repeat(999)).into())]);
    assert_eq!(
        map.get::<i32>("n").unwrap_err().to_string(),
        r#"entry "n": cannot read long as int"#
    );
    assert_eq!(
        map.get::<i32>("text").unwrap_err().to_string(),
        format!(r#"entry "text": "\n{}"... is not a valid int"#, "é".repeat(31))
    );
}
