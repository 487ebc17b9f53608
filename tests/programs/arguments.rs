// Passes arguments of many kinds, each function once, for test_arguments.py.
#![allow(dead_code)]

#[derive(Clone, Copy)]
pub enum Colour { Red, Green }
pub enum Shape { Point, Circle(u32), Label { text: &'static str } }
pub struct Peer { port: u16, name: String }
pub struct Request<'a> { id: i32, path: &'a str, peer: &'a Peer, retries: Option<u8> }
#[derive(Clone, Copy)]
pub struct Pair { first: u32, second: i64 }

/// Debian 12's compiler has no black_box.
fn hide<T: Copy>(value: T) -> T {
    unsafe { std::ptr::read_volatile(&value) }
}

#[inline(never)]
pub fn f_numbers(a: i8, b: u16, c: i32, d: u64, e: bool, f: Colour, g: isize, h: f64) -> i64 {
    hide(a as i64 + b as i64 + c as i64 + d as i64 + e as i64 + f as i64 + g as i64 + h as i64)
}

#[inline(never)]
pub fn f_text(a: &str, b: String, c: &String) -> usize {
    hide(a.as_ptr());
    hide(&b);
    hide(c);
    a.len() + b.len() + c.len()
}

#[inline(never)]
pub fn f_lists(a: &[i32], b: &Vec<String>, c: Vec<u16>) -> &'static str {
    hide(a.as_ptr());
    hide(b);
    hide(&c);
    &hide("returned")[..a.len()]
}

#[inline(never)]
pub fn f_request(req: &Request, pair: Pair) -> i64 {
    hide(req);
    req.id as i64 + pair.first as i64 + pair.second
}

#[inline(never)]
pub fn f_choices(a: Option<&Peer>, b: Option<u32>, c: &Shape, d: Option<&Peer>) -> u32 {
    hide(a);
    hide(c);
    hide(d);
    b.unwrap_or(0)
}

#[inline(never)]
pub fn f_loop(mut a: u32) -> u32 {
    loop {
        a -= hide(1);
        if a == 2 {
            return hide(a);
        }
    }
}

fn main() {
    let peer = Peer { port: 8080, name: "gateway".to_string() };
    let req = Request { id: -7, path: &"/index.html and more"[..11], peer: &peer, retries: Some(3) };

    hide(f_numbers(hide(-1), hide(2), hide(-3), hide(4), hide(true), hide(Colour::Green), hide(-7), hide(0.5)));
    hide(f_text(hide(&"first and more"[..5]), "second".to_string(), hide(&peer.name)));
    hide(f_lists(hide(&[1, -2, 3][..]), hide(&vec!["x".to_string(), "yy".to_string()]), (1..=10).collect()));
    hide(f_request(hide(&req), hide(Pair { first: 5, second: -6 })));
    hide(f_choices(hide(Some(&peer)), hide(Some(9)), hide(&Shape::Label { text: "label" }), hide(None)));
    hide(f_loop(hide(6)));
}
