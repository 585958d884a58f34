//! Draws the learning curves and one swing.

use std::error::Error;
use std::f32::consts::{PI, TAU};

use plotters::prelude::*;

use crate::Step;

const INK: RGBColor = RGBColor(31, 90, 160);

/// An SVG of each generation's `returns` for each island, beside the `swing`.
pub fn draw(returns: &[Vec<f32>], swing: &[Step]) -> Result<String, Box<dyn Error>> {
    let mut svg = String::new();
    paint(SVGBackend::with_string(&mut svg, (960, 360)), returns, swing)?;
    Ok(svg)
}

fn paint(backend: SVGBackend<'_>, returns: &[Vec<f32>], swing: &[Step]) -> Result<(), Box<dyn Error>> {
    let page = backend.into_drawing_area();
    page.fill(&WHITE)?;
    let (left, right) = page.split_horizontally(480);
    let frame = |area, caption| {
        let mut builder = ChartBuilder::on(area);
        builder.caption(caption, ("sans-serif", 18)).margin(12).x_label_area_size(36).y_label_area_size(52);
        builder
    };

    let mut chart = frame(&left, "Mean return of each island").build_cartesian_2d(0..returns.len(), -1500..0)?;
    chart.configure_mesh().light_line_style(TRANSPARENT).x_desc("generation").draw()?;
    for island in 0..returns[0].len() {
        chart
            .draw_series(LineSeries::new(returns.iter().map(|means| means[island] as i32).enumerate(), INK.mix(0.5)))?;
    }

    let mut chart = frame(&right, "A swing from hanging at rest").build_cartesian_2d(0f32..10.0, 0..180)?;
    chart.configure_mesh().light_line_style(TRANSPARENT).x_desc("seconds").y_desc("degrees from upright").draw()?;
    let degrees = |step: &Step| ((step.angle + PI).rem_euclid(TAU) - PI).abs().to_degrees().round() as i32;
    let points = swing.iter().zip(1u8..).map(|(step, number)| (f32::from(number) * 0.05, degrees(step)));
    chart.draw_series(LineSeries::new(points, INK.stroke_width(2)))?;
    Ok(page.present()?)
}
