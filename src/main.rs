fn main() -> std::process::ExitCode {
    kdrift::cli::main()
}
