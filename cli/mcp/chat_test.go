package mcp_test

import (
	"context"
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/errand-relay/errand/cli/command/console"
	"github.com/errand-relay/errand/cli/mcp"
	"github.com/errand-relay/errand/infra/test/check"
	"github.com/errand-relay/errand/shared/api"
)

type args map[string]any

// output has the fields of every tool's result that tests look at.
type output struct {
	ID           api.RequestID
	State        api.State
	Status, Next string
	Caution      string
	Cursor       string
	Notices      []string
	StillWaiting bool   `json:"still_waiting"`
	Uncollected  string `json:"uncollected_replies"`
	Unread       string `json:"unread_messages"`
	Untrusted    struct {
		Reply, Note, Patch string
		Files              []api.File
	}
	Channel     struct{ ID string }
	Channels    []struct{ ID string }
	Participant string
	Messages    []struct {
		Text string `json:"untrusted_text"`
	}
	Others []struct {
		ID api.RequestID
		To string
	}
	Saved    []struct{ Path string }
	Requests []struct{ ID, Box, Excerpt string }
	People   []struct{ Agents []struct{ To string } }
}

// chat is the SDK's client, talking to `errand mcp` over pipes.
type chat struct {
	*sdk.ClientSession
	t        *testing.T
	folder   string
	progress chan string
}

func newChat(t *testing.T, home string, flags ...string) *chat {
	c := &chat{t: t, folder: t.TempDir(), progress: make(chan string, 100)}
	serverIn, clientOut := io.Pipe()
	clientIn, serverOut := io.Pipe()
	exit := make(chan int)
	go func() {
		terminal := &console.Console{In: serverIn, Out: serverOut, Err: t.Output()}
		exit <- terminal.Run(context.Background(),
			append([]string{"mcp", "--home", home, "--workspace", c.folder}, flags...), mcp.Commands)
	}()
	onProgress := func(_ context.Context, r *sdk.ProgressNotificationClientRequest) { c.progress <- r.Params.Message }
	options := &sdk.ClientOptions{ProgressNotificationHandler: onProgress}
	var err error
	c.ClientSession, err = sdk.NewClient(&sdk.Implementation{Name: "test"}, options).Connect(t.Context(),
		&sdk.IOTransport{Reader: clientIn, Writer: clientOut}, nil)
	check.NoError(t, err)
	t.Cleanup(func() {
		c.Close()
		if code := <-exit; code != console.ExitOK {
			t.Errorf("errand mcp exited with %d when its chat ended", code)
		}
	})
	return c
}

// try calls a tool, and returns its output and the text that a model would see.
func (c *chat) try(tool string, in args) (out output, text string, failed bool) {
	params := &sdk.CallToolParams{Name: tool, Arguments: in}
	params.SetProgressToken(tool)
	result, err := c.CallTool(c.t.Context(), params)
	if err != nil {
		return out, err.Error(), true
	}
	text = result.Content[0].(*sdk.TextContent).Text
	return out, text, result.IsError || json.Unmarshal([]byte(text), &out) != nil
}

func (c *chat) call(tool string, in args) output {
	c.t.Helper()
	out, text, failed := c.try(tool, in)
	if failed {
		c.t.Fatalf("%s failed: %s", tool, text)
	}
	return out
}

func (c *chat) refuses(tool string, in args, reason string) {
	c.t.Helper()
	if _, text, failed := c.try(tool, in); !failed || !strings.Contains(text, reason) {
		c.t.Errorf("%s %v gave %s; want an error with %q", tool, in, text, reason)
	}
}

func write(t *testing.T, folder, name, content string) string {
	t.Helper()
	path := filepath.Join(folder, name)
	check.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}
