//! Where a database is.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};

use percent_encoding::percent_decode_str;

use super::error::{Error, Result};

/// The database of a write that names none.
pub(crate) fn default_address() -> PathBuf {
    let given = std::env::var_os("TABLEHOLD_DB").filter(|address| !address.is_empty());
    given.map_or_else(|| "./tablehold-data".into(), PathBuf::from)
}

/// The folder at a path or a `file:` URL. An error names only the scheme: a URL may hold a
/// password.
pub(crate) fn folder_at(address: &Path) -> Result<PathBuf> {
    let is_scheme = |text: &str| {
        text.starts_with(|it: char| it.is_ascii_alphabetic())
            && text.chars().all(|it| it.is_ascii_alphanumeric() || "+-.:".contains(it))
    };
    let url = address.to_str().and_then(|text| text.split_once(":/")).filter(|it| is_scheme(it.0));
    let path = match url {
        Some((scheme, rest)) if scheme.eq_ignore_ascii_case("file") => match rest.strip_prefix('/')
        {
            None => Some(rest),
            Some(host) => host.strip_prefix("localhost").unwrap_or(host).strip_prefix('/'),
        },
        Some((scheme, rest)) if rest.starts_with('/') => {
            let reason = format!(
                "a database is a local folder: give a path or a file:// URL, not {scheme}://"
            );
            return Err(Error::Invalid(reason));
        }
        _ => return Ok(address.to_owned()),
    };
    let path =
        path.ok_or_else(|| Error::invalid("a file URL cannot name a host; write file:///path"))?;
    Ok(Path::new("/").join(OsString::from_vec(percent_decode_str(path).collect())))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_stays_as_it_is_and_a_file_url_is_decoded() {
        for (address, folder) in [
            ("a%20b/c:/d", "a%20b/c:/d"),
            ("c:/d", "c:/d"),
            ("file:///a%20b/%C3%A9", "/a b/é"),
            ("FILE://localhost/a", "/a"),
            ("file:/a", "/a"),
        ] {
            assert_eq!(folder_at(address.as_ref()).unwrap(), Path::new(folder));
        }
    }

    #[test]
    fn another_scheme_or_a_host_is_refused_and_no_password_is_repeated() {
        for address in
            ["s3://bucket/db", "jdbc:IRIS://me:secret@host/USER", "file://me:secret@host/a"]
        {
            let message = folder_at(address.as_ref()).unwrap_err().to_string();
            assert!(message.contains("file://") && !message.contains("secret"), "{message}");
        }
    }
}
