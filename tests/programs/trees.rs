// Makes a known tree of calls, some of which a panic leaves, for test_call_trees.py.
#[inline(never)]
fn t_check(count: i32) -> i32 {
    assert!(count >= 0);
    count
}

#[inline(never)]
fn t_handle(item: &str, count: i32) -> i32 {
    std::panic::catch_unwind(|| t_check(count)).unwrap_or(100) + item.len() as i32
}

fn main() {
    std::panic::set_hook(Box::new(|_| {}));
    assert_eq!(t_handle("tea", -1) + t_handle("milk", 2), 109);
}
