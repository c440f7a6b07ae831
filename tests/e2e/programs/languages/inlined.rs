//! Answers each HTTP request after work in a function that the compiler inlines.
use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};

#[inline(always)]
fn total(prices: &[u64]) -> u64 {
    let mut sum = 0;
    for round in 1..1000 {
        for price in prices {
            sum = (sum + price) % (round + 1000); // summing
        }
    }
    sum
}

#[inline(never)]
fn check_out(prices: &[u64], client: &mut TcpStream) {
    let total = total(prices); // checking out
    let answer = format!("HTTP/1.1 200 OK\r\nTotal: {}\r\nContent-Length: 0\r\n\r\n", total);
    client.write_all(answer.as_bytes()).ok();
}

fn main() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let prices = vec![3; 10000];
    let mut request = [0; 1024];

    println!("port {} ready", listener.local_addr().unwrap().port());
    for mut client in listener.incoming().flatten() {
        while client.read(&mut request).unwrap_or(0) > 0 {
            check_out(&prices, &mut client);
        }
    }
}
