// Package secretfile recognises the files that hold credentials, which no run may read or return.
//
// IsPath judges by name alone, and counts copies too (copies.go). IsFile also lets a public certificate through
// (certificate.go), and IsPrivateKey recognises a key under any name. A repository's history is never sent either
// (history.go).
package secretfile

import (
	"bytes"
	"path"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/errand-relay/errand/shared/text"
)

var (
	// Everything inside a folder with one of these names is secret. secretPairs lists files and folders that are secret
	// only under a particular parent.
	secretFolders = set(".ssh", ".gnupg", ".aws", ".azure", ".kube", ".oci", ".errand", ".password-store", ".mcp-auth")
	secretPairs   = pairs(
		".config/gcloud", ".config/gh", ".config/glab-cli", ".config/hub", ".config/doctl", ".config/op", ".config/rclone",
		".config/github-copilot", ".config/sops", "roaming/gcloud", "roaming/github cli", "library/keychains",
		"share/keyrings",
		".claude/backups", ".claude/shell-snapshots", ".codex/auth.json", ".codex/shell_snapshots", "opencode/auth.json",
		"opencode/mcp-auth.json", ".gemini/google_accounts.json", ".gemini/mcp-oauth-tokens.json", ".docker/config.json",
		"containers/auth.json", "composer/auth.json", ".composer/auth.json", ".cargo/credentials", ".cargo/credentials.toml",
		".gem/credentials", "git/credentials", ".m2/settings.xml", ".gradle/gradle.properties", "huggingface/token",
		".fly/config.yml", ".streamlit/secrets.toml", ".git/config", // a remote's URL may hold a token
	)
	secretNames = set(
		".env", ".envrc", ".flaskenv", ".dev.vars", ".netrc", "_netrc", ".npmrc", ".pypirc", ".pgpass", ".my.cnf",
		".htpasswd",
		".git-credentials", ".dockercfg", ".boto", ".s3cfg", ".vault-token", ".terraformrc", "credentials.tfrc.json",
		".claude.json", ".credentials.json", "credentials.json", "oauth_creds.json", "application_default_credentials.json",
		"service-account.json", "service_account.json", "serviceaccountkey.json", "kubeconfig",
	)
	secretExtensions = set(".env", ".pem", ".key", ".p8", ".p12", ".pfx", ".ppk", ".jks", ".keystore", ".kdbx",
		".keytab", ".tfstate", ".kubeconfig")
	keyPrefixes   = []string{"id_rsa", "id_dsa", "id_ecdsa", "id_ed25519"}
	templateWords = set("example", "sample", "template", "dist", "defaults", "schema")
)

// IsPath reports whether a path names a credential file, a folder of credentials, or anything inside such a folder. It
// looks only at the path, ignores letter case, and accepts both kinds of slash.
func IsPath(file string) bool { return Path{}.Join(file).IsSecret() }

// Path holds what IsPath needs to know of a path, so that a walk can examine a folder's path once for all its files.
// The zero Path is empty.
type Path struct {
	parent, name string // the last two elements
	closed       bool   // whether some element makes everything below it secret
}

// Join returns the path with some more elements.
func (p Path) Join(elements string) Path {
	for element := range strings.SplitSeq(strings.ReplaceAll(Fold(elements), `\`, "/"), "/") {
		// Windows ignores the name of an alternate data stream (after a colon), and trailing dots and spaces.
		if before, _, ok := strings.Cut(element, ":"); ok && IsPath(before) {
			p.closed = true
		}
		if element = strings.TrimRightFunc(element, func(r rune) bool { return r == '.' || r == ' ' }); element != "" {
			p.parent, p.name = p.name, element
			p.closed = p.closed || p.name[0] == '.' && secretFolders[original(p.name)] ||
				slices.Contains(secretPairs[p.parent], p.name)
		}
	}
	return p
}

// IsSecret is IsPath for p.
func (p Path) IsSecret() bool {
	isSecret := func(name string) bool { return slices.Contains(secretPairs[p.parent], name) || isSecretName(name) }
	source := original(p.name)
	// An editor hides its swap file by adding a dot, as in .credentials.json.swp.
	return p.closed || isSecret(source) || source != p.name && isSecret(strings.TrimPrefix(source, "."))
}

func isSecretName(name string) bool {
	extension := path.Ext(name)
	switch {
	case secretNames[name]:
		return true
	case strings.HasPrefix(name, ".env.") || strings.HasPrefix(name, ".env-") || strings.HasPrefix(name, ".env_"):
		return !templateWords[name[strings.LastIndexAny(name, ".-_")+1:]]
	case extension == ".env":
		return !templateWords[strings.Trim(strings.TrimSuffix(name, extension), ".")]
	case extension == ".json" && strings.HasPrefix(name, "client_secret"), strings.HasPrefix(name, ".claude.json."):
		return true
	case slices.ContainsFunc(keyPrefixes, func(prefix string) bool { return strings.HasPrefix(name, prefix) }):
		return extension != ".pub"
	}
	return secretExtensions[extension]
}

// HeadBytes is how much of a file IsPrivateKey needs.
const HeadBytes = 1024

var privateKey = text.Pattern(`(?m)(^|^\x{FEFF}|"private_key"\s*:\s*")-----BEGIN [A-Z ]*PRIVATE KEY( BLOCK)?-----` +
	`|^AGE-SECRET-KEY-1`)

// IsPrivateKey reports whether a file that starts with head is a private key, whatever its name.
func IsPrivateKey(head []byte) bool {
	head = head[:min(len(head), HeadBytes)]
	mayBe := bytes.Contains(head, []byte("KEY-")) || bytes.Contains(head, []byte("KEY BLOCK-"))
	return mayBe && privateKey().Match(head)
}

// Fold normalizes the letter case of a path. Like case-insensitive file systems, it converts to upper case first, so
// that the long s (U+017F) matches "s".
func Fold(s string) string {
	hasUpper := false
	for _, c := range []byte(s) {
		if c >= utf8.RuneSelf {
			return strings.ToLower(strings.ToUpper(s))
		}
		hasUpper = hasUpper || 'A' <= c && c <= 'Z'
	}
	if hasUpper {
		return strings.ToLower(s)
	}
	return s
}

func set(names ...string) map[string]bool {
	members := make(map[string]bool, len(names))
	for _, name := range names {
		members[name] = true
	}
	return members
}

// pairs groups the names in paths of the form parent/name by their parent.
func pairs(paths ...string) map[string][]string {
	members := map[string][]string{}
	for _, pair := range paths {
		parent, name, _ := strings.Cut(pair, "/")
		members[parent] = append(members[parent], name)
	}
	return members
}
