//go:build browser

package pages_test

import (
	"archive/zip"
	"bytes"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/errand-relay/errand/infra/test/check"
	"github.com/errand-relay/errand/infra/test/relaytest"
	"github.com/errand-relay/errand/shared/api"
	"github.com/errand-relay/errand/shared/chunk"
)

func TestManySmallFilesTravelInAFewCallsBesideALargeOne(t *testing.T) {
	t.Parallel()
	team := relaytest.NewTeam(t)
	// There are more than one call can name, and more bytes than one can carry. The last two need links.
	var paths []string
	for i, size := range slices.Concat(slices.Repeat([]int{10}, 300), slices.Repeat([]int{64<<10 - chunk.Overhead}, 20),
		[]int{64 << 10, chunk.Size + 1}) {
		paths = append(paths, randomFile(t, fmt.Sprintf("%03d.bin", i), size))
	}
	// This counts the calls about chunks, and loses the answer to the first.
	const watchCalls = `() => {
		const send = fetch;
		sessionStorage.calls = 0;
		window.fetch = async (url, options) => {
			const answer = await send(url, options);
			if (/\/chunks$|\/blobs\//.test(url) && sessionStorage.calls++ === 0) throw new TypeError("Load failed");
			return answer;
		};
		return true;
	}`
	wantFewCalls := func(b *tab) {
		if calls := until[int](b, `() => Number(sessionStorage.calls)`); calls > len(paths)/2 {
			t.Errorf("%d files took %d calls", len(paths), calls)
		}
	}
	a := open(t, team.Relay, team.Asker, "/requests/new?to=owner/helper")
	until[bool](a, watchCalls)
	a.fill("What do you need?", "Review these")
	a.attach(paths...)
	a.click("Send the request")
	a.see("to decide")
	wantFewCalls(a)

	until[bool](a, watchCalls)
	archive := check.Must(zip.OpenReader(a.download("all")))
	defer archive.Close()
	wantFewCalls(a)
	for _, path := range paths {
		if !bytes.Equal(check.Must(fs.ReadFile(archive, filepath.Base(path))), check.Must(os.ReadFile(path))) {
			t.Errorf("%s arrived changed", path)
		}
	}
}

func TestAFolderIsChosenOrDroppedAndDownloadedWithItsPaths(t *testing.T) {
	t.Parallel()
	team := relaytest.NewTeam(t)
	sent := map[string]string{
		".gitignore": "# build\r\n*.log\r\n!keep.log\r\n/dist\r\ncache/\r\ndocs/**/*.tm[pq]\r\n", "keep.log": "kept",
		"src/dist/å.go": "package a", "src/cache": "", "src/.gitignore": "gen?.go", "gen1.go": "top",
	}
	all := map[string]string{
		"src/a.log": "", "dist/a.js": "", "lib/cache/a": "", "docs/a.tmp": "", "docs/a/b/c.tmq": "", "src/gen1.go": "",
		".git/config": "", "src/.env": "A=1", "deploy": "-----BEGIN PRIVATE" + " KEY-----",
	}
	maps.Copy(all, sent)
	want, top := map[string]string{}, t.TempDir()
	for _, folder := range []string{"chosen", "dropped"} {
		for name, content := range all {
			path := filepath.Join(top, folder, name)
			check.NoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
			check.NoError(t, os.WriteFile(path, []byte(content), 0o600))
			if _, isSent := sent[name]; isSent {
				want[folder+"/"+name] = content
			}
		}
		check.NoError(t, os.Symlink(randomFile(t, "outside", 3), filepath.Join(top, folder, "link")))
	}
	a := open(t, team.Relay, team.Asker, "/requests/new?to=owner/helper")
	a.do(chromedp.SetUploadFiles(chromedp.CSS("input[webkitdirectory]"), []string{filepath.Join(top, "chosen")}))
	a.see("chosen/src/dist/å.go", "chosen/deploy, chosen/src/.env (it is a credential file)")
	a.drop(filepath.Join(top, "dropped"))
	a.see("dropped/src/dist/å.go", "Left out dropped/.git (it is git's own data)")
	until[bool](a, `() => document.querySelector(".picker").innerText.includes("Left out") || null`)
	a.fill("What do you need?", "Review these")
	a.inspect("compose-folder")
	a.click("Send the request")
	a.see("to decide")
	id := api.RequestID(filepath.Base(a.path()))
	if got := team.Owner.Download(id, api.SideInputs); !maps.Equal(got, want) {
		t.Errorf("the owner got %q", slices.Sorted(maps.Keys(got)))
	}

	o := open(t, team.Relay, team.Owner, a.path())
	o.inspect("request-folder")
	archive := check.Must(zip.OpenReader(o.download("all")))
	defer archive.Close()
	got := map[string]string{}
	for _, file := range archive.File {
		got[file.Name] = string(check.Must(fs.ReadFile(archive, file.Name)))
	}
	if !maps.Equal(got, want) {
		t.Errorf("the zip file holds %q", got)
	}
}
