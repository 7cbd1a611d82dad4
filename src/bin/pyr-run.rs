// This tool links nearly the whole library, so it is the file that the others are installed as.
fn main() -> std::process::ExitCode {
    pyr::tools::run_by_program_name()
}
