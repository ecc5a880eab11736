// Package console is what every errand command shares. root.go builds the root command with the global flags and
// runs it. Console prints results, either as JSON or as text that is safe for a terminal, and reads input. exit.go
// turns errors into messages and exit codes.
package console

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"text/tabwriter"
	"unicode/utf16"
	"unicode/utf8"

	"golang.org/x/term"
	"mvdan.cc/sh/v3/syntax"

	"github.com/errand-relay/errand/cli/client"
	"github.com/errand-relay/errand/cli/home"
	"github.com/errand-relay/errand/shared/text"
)

// Console is one invocation's streams and global flags. Its methods are safe for concurrent use.
type Console struct {
	In       io.Reader
	Out, Err io.Writer

	JSON           bool   // --json
	HomeDir        string // --home
	ConnectionName string // --connection
	Bot            Bot    // Main fills this in from the environment.

	mu sync.Mutex
}

// Home returns the chosen home.
func (c *Console) Home() (home.Home, error) { return home.Locate(c.HomeDir) }

// Connected is the chosen connection, ready for use.
type Connected struct {
	*client.Client
	Home       home.Home
	Connection home.Connection
}

// Connect returns a client for the bot that the environment names, or else for the chosen connection. It does not
// contact the relay.
func (c *Console) Connect() (Connected, error) {
	if c.Bot.isSet() {
		return c.connectAsBot()
	}
	return c.ConnectComputer()
}

// ConnectComputer is Connect for a command that is about this computer, and so never acts as a bot.
func (c *Console) ConnectComputer() (Connected, error) {
	h, err := c.Home()
	if err != nil {
		return Connected{}, err
	}
	connection, err := h.Connection(c.ConnectionName)
	if err != nil {
		return Connected{}, err
	}
	relay, err := client.New(connection)
	return Connected{Client: relay, Home: h, Connection: connection}, err
}

// Print writes one result to stdout: value as a line of JSON with --json, and otherwise
// the text for people, if there is any.
func (c *Console) Print(value any, forPeople string) error {
	if !c.JSON {
		if forPeople == "" {
			return nil
		}
		return c.write(c.Out, asLines(forPeople))
	}
	var line bytes.Buffer
	encoder := json.NewEncoder(&line)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return err
	}
	return c.write(c.Out, escapeHidden(line.String()))
}

// Notef writes a line of progress or advice to stderr.
func (c *Console) Notef(format string, args ...any) {
	_ = c.write(c.Err, asLines(fmt.Sprintf(format, args...)))
}

// PrintTable writes items to stdout: a line of JSON each with --json, and otherwise
// aligned columns under a header.
func PrintTable[T any](c *Console, items []T, header []string, cells func(T) []string) error {
	if c.JSON {
		for _, item := range items {
			if err := c.Print(item, ""); err != nil {
				return err
			}
		}
		return nil
	}
	if len(items) == 0 {
		return nil
	}
	rows := [][]string{header}
	for _, item := range items {
		rows = append(rows, cells(item))
	}
	return c.Print(nil, Table(rows))
}

// Table aligns cells in columns, and keeps each cell on one line.
func Table(rows [][]string) string {
	var aligned, trimmed strings.Builder
	columns := tabwriter.NewWriter(&aligned, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		for _, cell := range row {
			fmt.Fprint(columns, text.Line(cell), "\t")
		}
		fmt.Fprintln(columns)
	}
	columns.Flush()
	for line := range strings.Lines(aligned.String()) {
		trimmed.WriteString(strings.TrimRight(line, " \n") + "\n")
	}
	return trimmed.String()
}

// IsTerminal reports whether a stream is a terminal.
func IsTerminal(stream any) bool {
	file, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// Interactive reports whether someone can be asked a question.
func (c *Console) Interactive() bool { return !c.JSON && IsTerminal(c.In) && IsTerminal(c.Err) }

func (c *Console) write(to io.Writer, s string) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	_, err := io.WriteString(to, s)
	return err
}

func asLines(s string) string { return strings.TrimSuffix(text.Visible(s), "\n") + "\n" }

// escapeHidden rewrites as \u escapes the characters that JSON allows but a terminal would hide or act on.
func escapeHidden(encoded string) string {
	var b strings.Builder
	b.Grow(len(encoded))
	for _, r := range encoded {
		if r < utf8.RuneSelf-1 || text.Visible(string(r)) == string(r) {
			b.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&b, `\u%04x`, unit)
		}
	}
	return b.String()
}

// ShellQuote quotes an argument, if it needs that, for a command that the user is told to run.
func ShellQuote(argument string) string {
	quoted, _ := syntax.Quote(argument, syntax.LangBash) // This fails only on a null byte, which no argument contains.
	return quoted
}
