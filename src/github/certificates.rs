//! The certificate authorities that pmb trusts.

use std::sync::LazyLock;

use ureq::tls::{Certificate, RootCerts};

/// Those of the system, or of `SSL_CERT_FILE` and `SSL_CERT_DIR`. A system that has none gets Mozilla's.
/// They are read at the first call, which only a client for an https address makes.
pub(super) fn trusted() -> RootCerts {
    static ROOTS: LazyLock<RootCerts> = LazyLock::new(|| {
        let found = rustls_native_certs::load_native_certs().certs;
        if found.is_empty() {
            return RootCerts::WebPki;
        }
        found.iter().map(|der| Certificate::from_der(der).to_owned()).into()
    });
    ROOTS.clone()
}
