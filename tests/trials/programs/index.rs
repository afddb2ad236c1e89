// Builds an index of words on several threads, with jemalloc linked in, and drops a part of it.
// It then prints jemalloc's count of live bytes, and waits.
use std::alloc::{GlobalAlloc, Layout};
use std::collections::BTreeMap;
use std::os::raw::{c_char, c_int};
use std::ptr::null_mut;

extern "C" {
    fn mallocx(size: usize, flags: c_int) -> *mut u8;
    fn rallocx(block: *mut u8, size: usize, flags: c_int) -> *mut u8;
    fn sdallocx(block: *mut u8, size: usize, flags: c_int);
    fn mallctl(name: *const c_char, old: *mut u64, bytes: *mut usize, new: *mut u64, n: usize);
}

struct Jemalloc;

fn flags(layout: Layout) -> c_int {
    layout.align().trailing_zeros() as c_int
}

unsafe impl GlobalAlloc for Jemalloc {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        mallocx(layout.size(), flags(layout))
    }
    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        rallocx(block, size, flags(layout))
    }
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        sdallocx(block, layout.size(), flags(layout))
    }
}

#[global_allocator]
static ALLOCATOR: Jemalloc = Jemalloc;

fn allocated_bytes() -> u64 {
    let (mut value, mut bytes) = (1, 8);
    unsafe {
        mallctl("thread.tcache.flush\0".as_ptr().cast(), null_mut(), null_mut(), null_mut(), 0);
        mallctl("epoch\0".as_ptr().cast(), null_mut(), null_mut(), &mut value, 8);
        mallctl("stats.allocated\0".as_ptr().cast(), &mut value, &mut bytes, null_mut(), 0);
    }
    value
}

fn build_index(seed: u64) -> BTreeMap<String, Vec<u64>> {
    let mut index = BTreeMap::<String, Vec<u64>>::new();
    for place in 0..600_000u64 {
        let word = (place * place + seed) % 200_003;
        index.entry(format!("word {}", word)).or_default().extend([place; 5]);
    }
    index.retain(|word, _| !word.ends_with('7'));
    index
}

fn main() {
    let workers: Vec<_> = (0..4).map(|seed| std::thread::spawn(move || build_index(seed))).collect();
    let indexes: Vec<_> = workers.into_iter().map(|worker| worker.join().unwrap()).collect();
    println!("{}", allocated_bytes());
    while !indexes.is_empty() {
        std::thread::park();
    }
}
