/// It saves a tenth of a pass's CPU time over glibc's allocator, and far more over musl's.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    imagebump::main()
}
