package config

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"harness/internal/config/manifest"
	"harness/internal/config/tomldoc"
	"harness/internal/problem"
)

func names(harnesses []*Harness) (list []string) {
	for _, h := range harnesses {
		list = append(list, h.Name)
	}
	return list
}

func TestNoFileIsAnEmptyFleet(t *testing.T) {
	w := newWorld(t)
	c := must(Load(w.path("none.toml"), w.Layout))
	equal(t, len(c.Harnesses)+len(c.Files), 0)
	equal(t, c.Ledger.Retention, 90*24*time.Hour)
	check(os.Symlink("gone", w.path("link.toml")))
	_, err := Load(w.path("link.toml"), w.Layout)
	fails(t, err, "cannot be read")
}

func TestDefaultsFollowTheClass(t *testing.T) {
	w := newWorld(t)
	resident := w.harness("harness='codex'")
	equal(t, resident.ChangedKeys((*Config)(nil).NewHarness("h", KindCodex, w.Layout)), nil)
	equal(t, fmt.Sprint(resident.Restart, resident.StopGrace, resident.MaxRetries, resident.Workdir == w.Home), "always10s 5 true")
	job := w.harness("harness='codex' | prompt=' p ' | triggers=['queue.q'] | restart_delay=3 | [queue.q] | url='nats://h'")
	equal(t, fmt.Sprintln(job.Restart, job.OnOverlap, job.Timeout, job.Prompt, job.RestartDelay), "no queue 1h0m0s p 3s\n")
	boxed := w.harness("harness='pi' | limits={memory_max='1.5G', cpu_quota='150%'} | sandbox={write=['out']} | env_file='~/e' | [daemon.limits] | nice=5")
	equal(t, boxed.Limits, Limits{MemoryMax: 3 << 29, CPUQuota: 150, Nice: 5})
	equal(t, *boxed.Sandbox, Sandbox{Write: []string{w.path("conf/out")}, Network: true,
		Private: []string{w.path("conf/harness.toml"), w.path("e"), w.path("state/ssh_host_ed25519_key")}})
}

func TestOrderAcrossBareTablesAndDropIns(t *testing.T) {
	w := newWorld(t)
	w.write("conf/d/20.toml", lines("[harness.last] | harness='mine'"))
	w.write("conf/d/10.toml", lines("[harness.m] | harness='generic' | [adapter.mine] | extends='pi' | executable='~/pi'"))
	w.write("conf/d/empty.toml", "")
	w.write("conf/d/.#lock.toml", "junk")
	main := lines("[harness.z] | harness='generic' | [y] | harness='generic' | [harness.a] | harness='generic' | [server] | harness_d='d' | [profile.p] | harnesses=['last']")
	c := must(w.load(main))
	equal(t, names(c.Harnesses), []string{"z", "y", "a", "m", "last"})
	equal(t, c.Harness("last").Adapter, Adapter{Name: "mine", Base: KindPi, Executable: w.path("pi")})

	w.write("conf/d/30.toml", lines("[harness.z] | [bare] | harness='pi' | [daemon] | [harness.b] | harness='pi' | max_runs_per_day=1"))
	_, err := w.load(main + "oops=1")
	list, _ := errors.AsType[Errors](err)
	var places []string
	for _, e := range list {
		places = append(places, strings.TrimPrefix(e.Position(), w.path("conf")))
	}
	equal(t, places, []string{"/harness.toml:11", "/d/30.toml:1", "/d/30.toml:2", "/d/30.toml:4", "/d/30.toml:7"})
	equal(t, problem.From(err).Code, ErrorCode)
}

func TestABrokenDropInIsOneError(t *testing.T) {
	w := newWorld(t)
	w.write("conf/d/a.toml", lines("[harness.a] | harness = pi"))
	_, err := w.load(lines("[server] | harness_d='d' | [profile.p] | harnesses=['a']"))
	if list, _ := errors.AsType[Errors](err); len(list) != 1 || list[0].File != w.path("conf/d/a.toml") {
		t.Errorf("got %v", err)
	}
}

func TestErrorsAreCapped(t *testing.T) {
	_, err := newWorld(t).load(strings.ReplaceAll(fleet(500), "restart", "restrat"))
	list, _ := errors.AsType[Errors](err)
	equal(t, len(list), MaxErrors+1)
}

func TestSavedFormsReadAlike(t *testing.T) {
	w := newWorld(t)
	const text = "[h]\nharness = 'pi'\nprompt = '''\none\ntwo'''\n"
	want := must(w.load(text))
	utf16 := "\xff\xfe" + strings.Join(strings.Split(text, ""), "\x00") + "\x00"
	for _, saved := range []string{"\uFEFF" + text, strings.ReplaceAll(text, "\n", "\r\n"), utf16} {
		equal(t, must(w.load(saved)), want)
	}
}

func TestHarnessesSurviveJSON(t *testing.T) {
	w := newWorld(t)
	w.write("conf/secrets.env", "GITHUB_WEBHOOK_SECRET=hunter2\n")
	c := must(w.load(string(must(os.ReadFile("../../packaging/harness.example.toml")))))
	var back Config
	data := must(json.Marshal(c))
	check(json.Unmarshal(data, &back))
	equal(t, back.Harnesses, c.Harnesses)
	equal(t, back.Budget, c.Budget)
	equal(t, c.Webhooks[0].Secret.Reveal(), "hunter2")
	shown := fmt.Sprintf("%s %s %v %+v %#v", data, must(c.Snapshot()), *c.Webhooks[0], c.Webhooks[0], c.Webhooks[0])
	if strings.Contains(shown, "hunter2") {
		t.Errorf("the secret shows in %s", shown)
	}
}

func TestRestoreOutlivesTheFiles(t *testing.T) {
	w := newWorld(t)
	w.write("conf/p.md", "go")
	w.write("conf/d/a.toml", lines("[harness.a] | harness='pi' | prompt_file='../p.md' | triggers=['webhook.w']"))
	c := must(w.load(lines("[server] | harness_d='d' | [webhook.w] | verify='bearer' | secret='${TOKEN}' | env_file='secrets.env'")))
	snapshot := must(c.Snapshot())
	equal(t, must(Restore(snapshot, w.Layout)), c)
	check(os.RemoveAll(w.path("conf")))
	back := must(Restore(snapshot, w.Layout))
	equal(t, back.Harnesses, c.Harnesses)
	if hook := back.Webhooks[0]; hook.Enabled || hook.Secret != "" || len(back.Warnings) != 2 {
		t.Errorf("a webhook with no secret must be off, with a warning: %+v, %v", hook, back.Warnings)
	}
}

func TestChanges(t *testing.T) {
	w := newWorld(t)
	const base = "harness='pi' | operating_hours='09:00-17:00' | "
	old := w.harness(base)
	for change, want := range map[string]string{
		"description='d' | restart='no'":  "[description restart] false",
		"limits={tasks_max=9}":            "[limits] false",
		"limits={nice=9}":                 "[limits] true",
		"args=[] | env={}":                "[] false",
		"sandbox={}":                      "[sandbox] true",
		"[adapter.pi] | executable='pi2'": "[harness] true",
		"[adapter.pi] | description='d'":  "[] false",
	} {
		h := w.harness(base + change)
		equal(t, fmt.Sprint(h.ChangedKeys(old), h.NeedsRestart(old)), want)
	}
}

func TestReuseKeepsOnlyWhatIsTheSame(t *testing.T) {
	w := newWorld(t)
	const rest = "[job] | harness='command' | argv=['x'] | schedule='TZ=Europe/Berlin 0 9 * * *' | [boxed] | harness='pi' | [boxed.sandbox] | [edited] | harness='pi' | "
	old, next := must(w.load(lines(rest+"description='a'"))), must(w.load(lines("[added] | harness='pi' | "+rest+"description='b'")))
	next.Reuse(old)
	for _, h := range next.Harnesses {
		equal(t, h == old.Harness(h.Name), h.Name == "job")
	}
}

func TestPackageFillsUnsetKeys(t *testing.T) {
	w := newWorld(t)
	pin := manifest.Source{Stable: "s", Package: "p", SHA: strings.Repeat("a", 40)}
	source := fmt.Sprintf("source='%s' | ", pin)
	_, err := w.load(lines("[h] | " + source))
	fails(t, err, "harness agent install "+pin.String())

	dir := w.install(pin, lines("[harness] | harness='codex' | model='theirs' | prompt_file='p.md'"))
	check(os.WriteFile(dir+"/p.md", []byte("go"), 0o600))
	h := w.harness(source + "model='mine'")
	equal(t, []string{h.Model, h.PromptFile}, []string{"mine", dir + "/p.md"})
	equal(t, h.PackageKeys, []string{"harness", "prompt_file"})
	equal(t, w.harness(source+"prompt='mine'").PromptFile, "")

	w.install(pin, lines("[harness] | harness='command' | argv=['sh','{{package.dir}}/x'] | [requests] | network=false"))
	h = w.harness(source)
	equal(t, h.Sandbox.Network, false)
	equal(t, must(h.Render(Values{})).Argv, []string{"sh", dir + "/x"})
	equal(t, w.harness(source+"sandbox={network=true}").Sandbox.Network, true)
	_, err = (*Config)(nil).LoadProject(w.write("app/harness.toml", lines("[h] | "+source+"sandbox={network=true}")), w.Layout)
	fails(t, err, "in a project file")
}

func TestProjects(t *testing.T) {
	w := newWorld(t)
	global := must(w.load(lines("[taken] | harness='pi' | env_file='~/g.env' | [adapter.mine] | extends='pi' | [daemon.limits] | nice=5")))
	file := w.write("My App!/harness.toml", lines("[web] | harness='mine' | env_file='.env' | sandbox={} | [db] | harness='generic' | workdir='db' | enabled=false"))
	found, _ := FindProject(w.path("My App!/a/b"), w.Layout, global.Path)
	equal(t, found, file)
	if found, ok := FindProject(w.path("conf"), w.Layout, global.Path); ok {
		t.Errorf("took %s for a project", found)
	}
	p := must(global.LoadProject(file, w.Layout))
	web, db := p.Harnesses[0], p.Harnesses[1]
	equal(t, []string{web.Name, web.Workdir, web.EnvFiles[0], db.Workdir}, []string{"my-app/web", p.Root, p.Root + "/.env", p.Root + "/db"})
	equal(t, []bool{web.Enabled, db.Enabled, slices.Contains(web.Sandbox.Private, w.path("g.env"))}, []bool{true, false, true})

	const member = "[h] | harness='pi' | prompt='p' | "
	for _, text := range []string{
		"[project] | name='taken'", "[project] | name='scratch'", "[daemon]", "[adapter.pi]", "[webhook.w]",
		member + "schedule='@daily'", member + "max_cost_usd=1", member + "untrusted_inline=true",
		member + "export_telemetry=true", member + "mcp_allow=[]", member + "limits={nice=0}",
	} {
		_, err := global.LoadProject(w.write("app/harness.toml", lines(text)), w.Layout)
		if list, _ := errors.AsType[Errors](err); len(list) != 1 {
			t.Errorf("%s: got %v", text, err)
		}
	}
	equal(t, must(ProjectName(w.write("app/harness.toml", lines("broken = | [project] | name='n'")))), "n")
}

func TestSettingsPrecedence(t *testing.T) {
	w := newWorld(t)
	file := must(w.load(lines("[daemon] | socket='/file.sock' | scrollback=1 | log_level='warn' | compress_logs=true")))
	env := map[string]string{"HARNESS_CONFIG": file.Path, "HARNESS_SCROLLBACK": "2", "HARNESS_COMPRESS_LOGS": "Off", "HARNESS_LOG_LEVEL": ""}
	getenv := func(name string) string { return env[name] }
	s := must(ResolveSettings(map[string]string{"scrollback": "3"}, getenv, file, w.Layout))
	equal(t, fmt.Sprintln(s.Scrollback, s.CompressLogs, s.LogLevel, s.ScrollbackBytes), "3 false warn 1048576\n")
	equal(t, []Source{s.Source("scrollback"), s.Source("compress-logs"), s.Source("daemon.log_level"), s.Source("manager")},
		[]Source{FromFlag, FromEnv, FromFile, FromDefault})

	_, err := ResolveSettings(map[string]string{"ssh": "true"}, getenv, file, w.Layout)
	fails(t, err, "no key could log in")
	env["HARNESS_SCROLLBACK_BYTES"] = "2GB"
	_, err = ResolveSettings(nil, getenv, file, w.Layout)
	fails(t, err, "HARNESS_SCROLLBACK_BYTES: must be at most 1GiB")

	w.write("conf/harness.toml", lines("[a] | p=''' | [daemon] | socket='/no' | ''' | broken | [daemon] | socket = \"/file.sock\" # c"))
	equal(t, must(SocketPath(nil, getenv, w.Layout)), "/file.sock")
	equal(t, must(SocketPath(map[string]string{"socket": "/flag.sock"}, getenv, w.Layout)), "/flag.sock")
	env["HARNESS_SOCKET"] = "~/s"
	_, err = SocketPath(nil, getenv, w.Layout)
	fails(t, err, "HARNESS_SOCKET")
}

func fleet(size int) string {
	var text strings.Builder
	for i := range size {
		fmt.Fprintf(&text, "[harness.h%d]\nharness = \"command\"\nargv = [\"sleep\", \"%d\"]\nworkdir = \"~/src\"\nrestart = \"no\"\n", i, i)
		if i%4 == 0 {
			fmt.Fprintf(&text, "schedule = \"TZ=Europe/Berlin %d 9 * * Mon-Fri\"\n", i%60)
		}
	}
	return text.String()
}

func BenchmarkLoad2000(b *testing.B) {
	w := newWorld(b)
	path := w.write("conf/harness.toml", fleet(2000))
	for b.Loop() {
		must(Load(path, w.Layout))
	}
}

func BenchmarkSocketPath2000(b *testing.B) {
	w := newWorld(b)
	flags := map[string]string{"config": w.write("conf/harness.toml", fleet(2000)+"[daemon]\nsocket = '/s'\n")}
	for b.Loop() {
		must(SocketPath(flags, func(string) string { return "" }, w.Layout))
	}
}

func FuzzLoad(f *testing.F) {
	f.Add(Starter())
	f.Add(lines("[h] | harness='command' | argv=['x','{{prompt}}'] | prompt_template='{{run.id}}' | schedule='@daily' | workdir='/{{run.id}}' | workdir_retain=1"))
	f.Add(lines("[[server.key]] | key='k' | [channel.c] | url='https://a' | headers={A='${B}'} | [budget.prices.m] | [h.model_pin] | route='litellm'"))
	w := newWorld(f)
	f.Fuzz(func(t *testing.T, text string) {
		if strings.Contains(text, "_file") || strings.Contains(text, "harness_d") || strings.Contains(text, "mcp_config") {
			return // it would read whatever path the fuzzer thought of
		}
		path := w.path("fuzz.toml")
		c, err := Preview(path, Draft{Path: path, Text: tomldoc.DecodeText([]byte(text))}, w.Layout)
		if list, _ := errors.AsType[Errors](err); err != nil && (len(list) == 0 || list[0].Message == "") {
			t.Fatalf("not a list of errors: %v", err)
		}
		if err == nil {
			equal(t, must(Restore(must(c.Snapshot()), w.Layout)), c)
		}
	})
}
