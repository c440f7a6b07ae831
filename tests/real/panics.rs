// Sleeps, and panics through traced calls.
#[inline(never)]
fn slow_step(fail: bool) {
    std::thread::sleep(std::time::Duration::from_millis(50));
    if fail {
        panic!("on purpose");
    }
}

fn main() {
    for fail in [false, true] {
        println!("{}", std::panic::catch_unwind(|| slow_step(fail)).is_ok());
    }
}
