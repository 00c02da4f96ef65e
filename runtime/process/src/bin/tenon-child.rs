//! A child program for applications that would rather not be started again themselves.

fn main() -> std::process::ExitCode {
    tenon_process::serve_if_child();
    eprintln!("error: this program runs one plugin for a Tenon host, and only a host can start it");
    std::process::ExitCode::from(2)
}
