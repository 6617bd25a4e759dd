//! The variables that point Azure's SDKs at the mock, and keep their credentials off the network.

use std::path::Path;

/// With any of these, azure-identity would sign in as someone real or ask another token source.
pub const WITHHELD: [&str; 7] = [
    "AZURE_CLIENT_CERTIFICATE_PATH",
    "AZURE_USERNAME",
    "AZURE_OPENAI_BASE_URL",
    "IDENTITY_SERVER_THUMBPRINT",
    "IMDS_ENDPOINT",
    "MSI_ENDPOINT",
    "OPENAI_API_TYPE",
];

/// For `AzureOpenAI`, which will not start without a version.
pub const API_VERSION: (&str, &str) = ("OPENAI_API_VERSION", "2025-04-01-preview");

/// `origin` is the provider's address, with no path.
pub fn endpoints(origin: &str) -> [(&'static str, String); 4] {
    let project = format!("{origin}/api/projects/faultdrill");
    [
        ("AZURE_OPENAI_ENDPOINT", origin.to_owned()),
        ("AZURE_OPENAI_API_KEY", "faultdrill-dummy-azure-key".to_owned()),
        ("FOUNDRY_PROJECT_ENDPOINT", project.clone()),
        ("AZURE_AI_PROJECT_ENDPOINT", project),
    ]
}

/// Narrows `DefaultAzureCredential` to a managed identity, whose token source is the provider's
/// port. `scratch` is a folder that holds nobody's login.
pub fn credentials(origin: &str, scratch: &Path) -> [(&'static str, String); 7] {
    // The port always answers plain HTTP too, as the real token sources do.
    let origin = origin.replacen("https:", "http:", 1);
    let folder = |name: &str| scratch.join(name).to_string_lossy().into_owned();
    [
        ("AZURE_TOKEN_CREDENTIALS", "ManagedIdentityCredential".to_owned()),
        // This pair selects App Service's protocol, which has no fallback to the metadata address.
        ("IDENTITY_ENDPOINT", format!("{origin}/msi/token")),
        ("IDENTITY_HEADER", "faultdrill".to_owned()),
        ("AZURE_POD_IDENTITY_AUTHORITY_HOST", origin),
        // An application that names the command-line tools' credentials finds them signed out.
        ("AZURE_CONFIG_DIR", folder("az")),
        ("AZD_CONFIG_DIR", folder("azd")),
        // The `openai` module's own client refuses to choose between two sets of credentials.
        ("OPENAI_API_TYPE", "openai".to_owned()),
    ]
}
