//! The results as Markdown.

use crate::case::{CASES, Case};
use crate::contender::Contender;
use crate::measure::Sample;

/// One case on one broker. It has no samples if it failed.
pub struct Row {
    pub case: Case,
    pub contender: Contender,
    pub samples: Vec<Sample>,
}

impl Row {
    fn sorted(&self, figure: fn(&Sample) -> f64) -> Vec<f64> {
        let mut values: Vec<f64> = self.samples.iter().map(figure).collect();
        values.sort_by(f64::total_cmp);
        values
    }

    fn median(&self, figure: fn(&Sample) -> f64) -> f64 {
        median(self.samples.iter().map(figure).collect())
    }

    fn rate(&self) -> f64 {
        self.median(|sample| sample.messages_per_second)
    }

    fn cpu(&self) -> f64 {
        self.median(|sample| sample.broker_cpu_us_per_message)
    }

    fn figures(&self) -> String {
        let rates = self.sorted(|sample| sample.messages_per_second);
        let Some((lowest, highest)) = rates.first().zip(rates.last()) else {
            return "failed | | |".to_owned();
        };
        let [rate, lowest, highest] = [self.rate(), *lowest, *highest].map(rounded);
        let generator = self.median(|sample| sample.own_cpu_us_per_message);
        format!("{rate} | {lowest} to {highest} | {:.2} | {generator:.2}", self.cpu())
    }
}

/// The table of all figures, and that of ferrymq's ratios to the best peers.
pub fn render(rows: &[Row]) -> String {
    let mut figures = String::from(
        "| Case | Broker | Messages/s | Spread | Broker CPU, µs | Generator CPU, µs |\n\
         |---|---|--:|--:|--:|--:|\n",
    );
    let mut ratios = String::new();
    for case in CASES {
        let rows: Vec<&Row> = rows.iter().filter(|row| row.case == *case).collect();
        for (index, row) in rows.iter().enumerate() {
            let title = if index == 0 { case.title } else { "" };
            let disordered = row.samples.iter().any(|sample| sample.out_of_order > 0);
            let remark = if disordered { " (out of order)" } else { "" };
            figures +=
                &format!("| {title} | {}{remark} | {} |\n", row.contender.title(), row.figures());
        }
        ratios.extend(compare(&rows).map(|cells| format!("| {} | {cells} |\n", case.title)));
    }
    if ratios.is_empty() {
        return figures;
    }
    format!(
        "{figures}\n| Case | Rate, against the fastest peer | CPU, against the thriftiest peer |\n\
         |---|---|---|\n{ratios}"
    )
}

/// There is no ratio if any broker failed, since that one might have been the best.
fn compare(rows: &[&Row]) -> Option<String> {
    if rows.iter().any(|row| row.samples.is_empty()) {
        return None;
    }
    let ours = rows.iter().find(|row| row.contender == Contender::Ferrymq)?;
    let peers = || rows.iter().filter(|row| row.contender != Contender::Ferrymq);
    let fastest = peers().max_by(|a, b| a.rate().total_cmp(&b.rate()))?;
    let thriftiest = peers().min_by(|a, b| a.cpu().total_cmp(&b.cpu()))?;
    Some(format!(
        "{:.2}x ({}) | {:.2}x ({})",
        ours.rate() / fastest.rate(),
        fastest.contender.title(),
        ours.cpu() / thriftiest.cpu(),
        thriftiest.contender.title()
    ))
}

pub fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[(values.len() - 1) / 2].midpoint(values[values.len() / 2])
}

/// A rate, with no more digits than its spread can justify.
pub fn rounded(rate: f64) -> String {
    match rate {
        ..999.5 => format!("{rate:.0}"),
        ..99_950.0 => format!("{:.1}k", rate / 1e3),
        ..999_500.0 => format!("{:.0}k", rate / 1e3),
        _ => format!("{:.2}M", rate / 1e6),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn row(contender: Contender, runs: &[(f64, f64)]) -> Row {
        let sample = |&(rate, cpu)| Sample {
            messages_per_second: rate,
            broker_cpu_us_per_message: cpu,
            own_cpu_us_per_message: 0.25,
            out_of_order: 0,
        };
        Row { case: CASES[0], contender, samples: runs.iter().map(sample).collect() }
    }

    #[test]
    fn medians_are_compared_with_the_best_peer_of_each_figure() {
        let text = render(&[
            row(Contender::Ferrymq, &[(9e6, 1.0), (5e5, 9.0), (1.2e6, 0.5)]),
            row(Contender::Ramqp, &[(2e5, 8.0), (4e5, 8.0)]),
            row(Contender::Artemis, &[(5e4, 4.0)]),
        ]);
        assert!(text.contains("| ferrymq | 1.20M | 500k to 9.00M | 1.00 | 0.25 |"), "{text}");
        assert!(text.ends_with("| 4.00x (ramqp-broker) | 0.25x (Artemis) |\n"), "{text}");
    }

    #[test]
    fn a_failed_peer_is_shown_and_leaves_no_ratio() {
        let text = render(&[
            row(Contender::Ferrymq, &[(1e6, 1.0)]),
            row(Contender::Artemis, &[(5e4, 4.0)]),
            row(Contender::Ramqp, &[]),
        ]);
        assert!(text.ends_with("| ramqp-broker | failed | | | |\n"), "{text}");
    }
}
