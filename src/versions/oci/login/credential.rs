//! What a registry accepts as a login.

use secrecy::{ExposeSecret, SecretString};

#[derive(Clone)]
pub enum RegistryCredential {
    Password {
        user: String,
        password: SecretString,
    },
    /// Traded for a token.
    IdentityToken(SecretString),
    /// Sent as the bearer token, unchanged.
    RegistryToken(SecretString),
}

impl RegistryCredential {
    pub fn secret(&self) -> &str {
        let (Self::Password { password: secret, .. }
        | Self::IdentityToken(secret)
        | Self::RegistryToken(secret)) = self;
        secret.expose_secret()
    }
}
