package sandbox

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/errand-relay/errand/cli/system/proc"
)

// Placeholders are the names in its folder over which Claude Code's sandbox mounts a device, if they do not exist.
// `git add -A` fails on those unless it is told to skip them, and they may be left behind as empty files.
var Placeholders = []string{
	".bash_profile", ".bashrc", ".claude", ".gitconfig", ".gitmodules", ".idea", ".mcp.json", ".profile", ".ripgreprc",
	".vscode", ".zprofile", ".zshrc",
}

// GuardRepository keeps commands from changing what git would run in the repository at root, while they can still
// commit. Call release once they have ended.
func (r *Reach) GuardRepository(root string) (release func(), err error) {
	git := filepath.Join(root, ".git")
	if info, _ := os.Lstat(git); info == nil || !info.IsDir() {
		r.Guarded = addExisting(r.Guarded, []string{git})
		return func() {}, nil
	}
	r.AllowWrite(git) // as a mount of its own, it cannot be renamed and replaced
	// Only a path that exists can be guarded. The file commondir could send git to another folder for its settings.
	commonDir := filepath.Join(git, "commondir")
	_ = os.Mkdir(filepath.Join(git, "hooks"), 0o755)
	if err := replaceFile(commonDir, ".\n"); err != nil {
		return func() {}, fmt.Errorf("protecting the repository's settings: %w", err)
	}
	for _, name := range []string{"config", "config.worktree", "hooks", "commondir", "modules", "worktrees"} {
		r.Guarded = addExisting(r.Guarded, []string{filepath.Join(git, name)})
	}
	return func() { _ = os.Remove(commonDir) }, nil
}

// replaceFile writes a new file in place of whatever has its name. It never writes through a link.
func replaceFile(path, content string) error {
	_ = os.Remove(path) // If something is still there, creating the file fails.
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if err != nil {
		return err
	}
	_, err = file.WriteString(content)
	return errors.Join(err, file.Close())
}

// carriedSettings matches the owner's git settings that committing needs. The others can hold tokens, or need keys.
const carriedSettings = `^(user\.(name|email)|core\.autocrlf|init\.defaultbranch|filter\.lfs\.[a-z]+)$`

// ConfigureGit gives commands a global git configuration of their own, with the identity that the owner has in folder.
func (r *Reach) ConfigureGit(ctx context.Context, folder string, env []string) error {
	var listing string
	if len(r.Guarded) > 0 { // avoids starting git, which on a new Mac would offer to install itself
		query := []string{"git", "config", "--null", "--get-regexp", carriedSettings}
		listing, _ = proc.Capture(ctx, proc.Command{Args: query, Dir: folder, Env: env}) // it fails if there are none
	}
	var config strings.Builder
	escape := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)
	for entry := range strings.SplitSeq(listing, "\x00") {
		key, value, _ := strings.Cut(entry, "\n")
		if dot := strings.LastIndex(key, "."); dot > 0 {
			fmt.Fprintf(&config, "[%s]\n%s = \"%s\"\n", key[:dot], key[dot+1:], escape.Replace(value))
		}
	}
	file := filepath.Join(r.Replays, "gitconfig")
	r.SetVariable("GIT_CONFIG_GLOBAL", file)
	return os.WriteFile(file, []byte(config.String()), 0o600)
}
