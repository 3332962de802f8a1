//! The command line as a result stores it, which is without its secrets.

const MAX_NAME_BYTES: usize = 64;

/// Gives the command line of this process, without the values of its headers and the commands of
/// its services.
pub fn command_line() -> String {
    let arguments = std::env::args_os().skip(1).map(|word| word.to_string_lossy().into_owned());
    let words: Vec<_> = without_secrets(arguments).map(|word| quote(&word)).collect();
    format!("rosetta-loadtest {}", words.join(" "))
}

/// The values of `-H` may be secrets. The name of a file of them is not.
fn without_secrets(words: impl Iterator<Item = String>) -> impl Iterator<Item = String> {
    let mut previous = String::new();
    words.map(move |word| {
        let flag = std::mem::replace(&mut previous, word.clone());
        let is_header = ["-H", "--header"].contains(&&*flag)
            || word.starts_with("-H")
            || word.starts_with("--header=");
        match word.split_once(':') {
            _ if flag == "--service" => without_command(&word),
            _ if let Some(service) = word.strip_prefix("--service=") => {
                format!("--service={}", without_command(service))
            }
            Some((name, _)) if is_header => format!("{name}: ..."),
            _ => word,
        }
    })
}

fn without_command(service: &str) -> String {
    split_service_name(service).0.map_or("...".to_owned(), |name| format!("{name}=..."))
}

/// Divides `[NAME=]COMMAND`. A name in capitals is a variable of the command if a program follows
/// its value, as in `RUST_LOG=info ./app`.
pub fn split_service_name(text: &str) -> (Option<&str>, &str) {
    let is_variable = |name: &str| {
        let words = shlex::split(text).unwrap_or_default();
        !name.contains(char::is_lowercase) && words.get(1).is_some_and(|it| !it.starts_with('-'))
    };
    match text.trim_start().split_once('=') {
        Some((name, command)) if is_service_name(name) && !is_variable(name) => {
            (Some(name), command)
        }
        _ => (None, text),
    }
}

pub fn is_service_name(text: &str) -> bool {
    text.len() <= MAX_NAME_BYTES
        && text.starts_with(char::is_alphanumeric)
        && text.chars().all(|c| c.is_alphanumeric() || "_-.".contains(c))
}

/// Quotes a word for a shell. Lists such as `1,10` and `a=b` stay bare.
pub fn quote(word: &str) -> String {
    let is_bare = !word.is_empty()
        && word.chars().all(|c| c.is_ascii_alphanumeric() || "-_=,./:".contains(c));
    if is_bare { word.to_owned() } else { shlex::try_quote(word).unwrap_or_default().into_owned() }
}
