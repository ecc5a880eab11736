package claude

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/errand-relay/errand/cli/agent"
	"github.com/errand-relay/errand/cli/system/sandbox"
)

type object = map[string]any

// restrictions is the part of a Claude Code settings file that can only tighten what a run may do.
type restrictions struct {
	Permissions struct {
		Deny []string `json:"deny"`
	} `json:"permissions"`
	Sandbox struct {
		Filesystem struct {
			DenyRead  []string `json:"denyRead"`
			DenyWrite []string `json:"denyWrite"`
		} `json:"filesystem"`
	} `json:"sandbox"`
}

// settingsFiles returns the files whose deny rules apply to a run. They include those in the owner's own folder,
// because a copy lacks untracked settings, and those that the asker's changes have touched.
func settingsFiles(run agent.Run) []string {
	folders := []string{run.Profile.Folder}
	if c := run.Copy; c != nil {
		inside, _ := filepath.Rel(c.Root, run.Profile.Folder)
		folders = []string{filepath.Join(c.Original, inside), run.Profile.Folder}
	}
	files := []string{ownerSettingsFile(run)}
	for _, folder := range folders {
		project := filepath.Join(folder, ".claude")
		files = append(files, filepath.Join(project, "settings.json"), filepath.Join(project, "settings.local.json"))
	}
	return files
}

// readRestrictions reads each settings file. It fails if one is broken, so that no run starts without its deny rules.
func readRestrictions(run agent.Run) ([]restrictions, error) {
	files := settingsFiles(run)
	found := make([]restrictions, len(files))
	// The owner's own files come before the copy's, so that the error names the one to fix.
	for i, file := range files {
		if err := readSettings(file, &found[i]); err != nil {
			return nil, fmt.Errorf("the deny rules in %s cannot be read (%w): fix that file, which must be JSON with no "+
				"comments or trailing commas", file, err)
		}
	}
	return found, nil
}

// isolate completes the settings of an action run that loads no settings file, because any of those could exempt a
// command from the sandbox or run a hook outside it. Their deny rules are carried over. It returns the variables that
// the settings need.
func isolate(run agent.Run, settings object, loginEnv []string) (env []string, err error) {
	found, err := readRestrictions(run)
	if err != nil {
		return nil, err
	}
	deny, denyRead, denyWrite := []string{}, []string{}, []string{}
	for _, file := range found {
		deny = append(deny, file.Permissions.Deny...)
		denyRead = append(denyRead, file.Sandbox.Filesystem.DenyRead...)
		denyWrite = append(denyWrite, file.Sandbox.Filesystem.DenyWrite...)
	}
	maps.Copy(settings, object{
		"permissions":      object{"ask": []string{"*"}, "deny": deny},
		"deniedMcpServers": []object{{"serverName": agent.OwnServer}},
		// A skill can carry hooks and commands. Errand's own hook is a callback, which this leaves on.
		"disableAllHooks": true, "disableSkillShellExecution": true,
	})
	env = []string{"CLAUDE_CODE_ADDITIONAL_DIRECTORIES_CLAUDE_MD=1"}
	reach := run.Sandbox
	if reach == nil {
		return env, nil
	}
	port, err := reach.Proxy.Port()
	if err != nil {
		return nil, err
	}
	sockets, err := reach.Proxy.SocketFolder()
	if err != nil {
		return nil, err
	}
	reach.SetVariable("TMPDIR", run.Temp) // Claude Code's own is for its sockets
	if err := ignorePlaceholders(run); err != nil {
		return nil, err
	}
	reach.LimitVariables(loginEnv, nil, func(string) bool { return true })
	hiddenVariables := []object{}
	for _, name := range reach.Unset {
		hiddenVariables = append(hiddenVariables, object{"name": name, "mode": "deny"})
	}
	settings["sandbox"] = object{
		"enabled": true, "failIfUnavailable": true, "autoAllowBashIfSandboxed": false,
		"allowUnsandboxedCommands": true, // lets the model ask to leave; see onPermissionPrompt
		"filesystem": object{
			"denyRead":   slices.Concat(sandbox.PrivateFolders(), []string{"~/"}, reach.Hidden, denyRead),
			"allowRead":  slices.Concat(reach.Read, reach.Write, []string{sockets}),
			"allowWrite": reach.Write,
			"denyWrite":  append(denyWrite, reach.Guarded...),
		},
		// Claude Code's own proxy would judge a host by its name alone, which may lead to the owner's loopback.
		"network":     object{"httpProxyPort": port, "socksProxyPort": port},
		"credentials": object{"envVars": hiddenVariables},
	}
	exports := filepath.Join(run.Scratch, "claude-env.sh")
	env = append(env, "CLAUDE_ENV_FILE="+exports, "CLAUDE_CODE_TMPDIR="+run.Temp, "TMPDIR="+sockets)
	return env, os.WriteFile(exports, []byte(reach.Exports()), 0o600)
}

// ignorePlaceholders keeps `git add -A` from failing on the placeholders, without a change to the repository. It
// stands in for the owner's global ignore file, so it starts with that.
func ignorePlaceholders(run agent.Run) error {
	ignored, _ := os.ReadFile(filepath.Join(run.UserHome(), ".config", "git", "ignore"))
	for _, name := range sandbox.Placeholders {
		if _, err := os.Lstat(filepath.Join(run.Profile.Folder, name)); err != nil || name == ".claude" {
			ignored = append(ignored, "\n"+name...)
		}
	}
	file := filepath.Join(run.Sandbox.Replays, "ignore")
	run.Sandbox.SetVariable("GIT_CONFIG_PARAMETERS", sandbox.Quote("core.excludesFile="+file))
	return os.WriteFile(file, ignored, 0o600)
}

// wantsToLeave reports whether a command's input has any value but false for dangerouslyDisableSandbox.
func wantsToLeave(input json.RawMessage) bool {
	var fields object
	_ = json.Unmarshal(input, &fields) // an input of another shape has no command either
	value := fields["dangerouslyDisableSandbox"]
	return value != nil && value != false
}

// confined returns a command's input without the wish to leave the sandbox, and with a replay as its command if one
// is given.
func confined(input json.RawMessage, replay string) json.RawMessage {
	fields := object{}
	_ = json.Unmarshal(input, &fields)
	delete(fields, "dangerouslyDisableSandbox")
	if replay != "" {
		fields["command"] = replay
	}
	input, _ = json.Marshal(fields)
	return input
}
