//! Whole programs that others would write, run unchanged on each broker.

use ferrymq_integration_tests::peers::{java, output_of, python};

use crate::harness::prelude::*;

const LIMIT: Duration = Duration::from_secs(120);

pub fn rows() -> Vec<Row> {
    vec![Row::program(spring_template_and_listeners), Row::program(proton_python)]
}

fn spring_template_and_listeners(w: &World) -> Outcome {
    let mut spring = java::command("spring")?;
    spring
        .args(java::QUICK_START)
        .arg(format!("-Durl={}", Qpid::uri(&w.broker, &ConnectOptions::default())))
        .arg(format!("-Dprefix={}", w.name("spring")))
        .arg("ferrymq.spring.Application");
    let expected = "queue: 3 tea\ntopic: rain\ntransacted: invoice, attempt 2\nreply: ping pong\n";
    assert_eq!(output_of(&mut spring, LIMIT)?, expected);
    Ok(())
}

fn proton_python(w: &World) -> Outcome {
    let mut script = python::command("exchange.py")?;
    script.args([w.broker.url(), &w.name("proton")]);
    assert_eq!(output_of(&mut script, LIMIT)?, "6 messages arrived equal\n");
    Ok(())
}
