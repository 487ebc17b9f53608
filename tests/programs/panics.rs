// "panics N" calls timed() N times. Some calls panic, and some catch the panic of an inner one.
use std::panic;
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};

static CALLS: AtomicI64 = AtomicI64::new(0);
static RETURNS: AtomicI64 = AtomicI64::new(0);
static TIMED: fn(i64, i64) -> i64 = timed;

#[no_mangle]
#[inline(never)]
pub fn timed(number: i64, kind: i64) -> i64 {
    if kind == 1 {
        panic!("thrown");
    }
    if kind == 2 {
        let _ = panic::catch_unwind(|| call(1));
    }
    number
}

fn call(kind: i64) {
    // Through a pointer, so that the compiler keeps the arguments and the result.
    let timed = unsafe { std::ptr::read_volatile(&TIMED) };

    timed(CALLS.fetch_add(1, Relaxed) + 1, kind);
    RETURNS.fetch_add(1, Relaxed);
}

fn main() {
    let wanted: i64 = std::env::args().nth(1).unwrap().parse().unwrap();
    let mut turn = 0;

    panic::set_hook(Box::new(|_| {}));
    while CALLS.load(Relaxed) < wanted {
        let _ = panic::catch_unwind(|| call(turn % 3));
        turn += 1;
    }
    eprintln!("{} calls, {} returns", CALLS.load(Relaxed), RETURNS.load(Relaxed));
}
