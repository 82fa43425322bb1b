fn main() -> std::process::ExitCode {
    imagebump::main()
}
