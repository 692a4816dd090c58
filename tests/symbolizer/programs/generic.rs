// Symbols of trait methods and closures have dots of their own in Rust's legacy mangling.
use std::hint::black_box;

mod shapes {
    pub struct Line(pub u32);
}

impl Iterator for shapes::Line {
    type Item = u32;

    #[inline(never)]
    fn next(&mut self) -> Option<u32> {
        for i in 0..self.0 & 7 {
            black_box(i);
        }
        self.0 = self.0.checked_sub(1)?;
        Some(self.0)
    }
}

#[inline(never)]
fn plain(x: u32) {
    for i in 0..x & 7 {
        black_box(i + 1);
    }
}

fn main() {
    shapes::Line(black_box(5000)).for_each(plain);
}
