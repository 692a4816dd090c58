//! Counts the numbers below LIMIT that are divisible by the sum of their digits. Usage: app LIMIT

fn digit_sum(mut number: u64) -> u64 {
    let mut sum = 0;
    while number > 0 {
        sum += number % 10;
        number /= 10;
    }
    sum
}

fn main() {
    let limit: u64 = std::env::args().nth(1).map_or(1000, |text| text.parse().unwrap());
    println!("{}", (1..limit).filter(|&number| number % digit_sum(number) == 0).count());
}
