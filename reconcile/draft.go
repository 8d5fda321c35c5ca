package reconcile

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"slices"

	"harness/internal/agent"
	"harness/internal/api"
	"harness/internal/broker"
	"harness/internal/config"
	"harness/internal/launch"
	"harness/internal/paths"
	"harness/internal/problem"
	"harness/internal/trigger"
	"harness/ledger"
	"harness/systemd"
)

// draft is a copy of all that a stage's program is made from, so that it can be made without the lock.
type draft struct {
	def     *config.Harness
	record  ledger.Run
	stage   stage
	fired   bool
	base    []string
	budget  config.Budget
	input   agent.Input
	service systemd.Service
	workdir string
	dataDir string

	invocation agent.Invocation
	program    launch.Program
	terminal   broker.Run
	envStamp   string
	warnings   []string
}

func (f *Fleet) draftOf(m *member) *draft {
	r := m.Run
	d := &draft{
		def: r.Def, record: r.Record, stage: r.Stage, fired: m.fired(), base: f.Env, budget: f.config.Budget,
		input: r.Input, workdir: r.Workdir, dataDir: r.DataDir,
	}
	if m.Env != nil {
		d.base = m.Env
	}
	return d
}

// prepare renders the draft's program, environment and files.
func (f *Fleet) prepare(d *draft, slotID string) error {
	if err := agent.Enforceable(d.def, d.budget); err != nil {
		return err
	}
	d.input.Dir = filepath.Join(f.Layout.UnitDir(slotID), "run")
	event := f.eventOf(d.record)
	eventFile, err := f.writeEvent(d, event)
	if err != nil {
		return fmt.Errorf("write the event file: %w", err)
	}
	values := templateValues(d.record, d.fired, event, eventFile)
	if err := d.makeDirs(values); err != nil {
		return err
	}
	values.Paths["harness.workdir"], values.Paths["run.datadir"] = d.workdir, d.dataDir
	env := newEnvironment(d.base)
	if d.stage == stageMain {
		err = d.renderProgram(values, env)
	} else {
		err = d.renderHook(values, env)
	}
	if err != nil {
		return err
	}
	if d.fired {
		env.setRunVariables(d.record, eventFile)
		d.terminal.RunLog = d.record.Log
	}
	if d.invocation.Streamed {
		d.terminal.Stream = f.Layout.Run(d.record.Harness, d.record.ID, paths.RunStream)
	}
	env["PWD"] = d.workdir
	d.terminal.ID, d.terminal.Piped, d.terminal.Stdin = d.record.ID, d.invocation.Piped, d.invocation.Stdin
	d.program = launch.Program{
		Argv: d.invocation.Argv, Env: env.list(), Dir: d.workdir, Terminal: !d.invocation.Piped,
		Verify: launch.Verify{Limits: d.service.Limits, Sandbox: d.service.Sandbox},
	}
	if d.program.Path, err = LookPath(d.invocation.Argv[0], env["PATH"], d.workdir); err != nil {
		return err
	}
	return checkInterpreter(d.program.Path, env["PATH"], d.workdir)
}

func (d *draft) renderProgram(values config.Values, env environment) error {
	if err := d.readEnv(env); err != nil {
		return err
	}
	rendered, err := d.def.Render(values)
	if err != nil {
		return err
	}
	for _, path := range rendered.Fenced {
		d.warnings = append(d.warnings, "untrusted text from "+path+" is in the prompt")
	}
	d.input.Rendered = rendered
	if d.def.Agent() != "" || d.def.HasPrompt() {
		if err := freshDir(d.input.Dir); err != nil {
			return err
		}
	}
	if d.invocation, err = agent.Command(d.def, d.input); err != nil {
		return err
	}
	env.setAll(d.invocation.Env)
	return nil
}

// readEnv lays the harness's own variables over env.
func (d *draft) readEnv(env environment) error {
	d.envStamp = stampOf(d.def.EnvFiles)
	files, err := env.layer(d.def)
	if err != nil {
		return err
	}
	for _, path := range files.Missing {
		d.warnings = append(d.warnings, "env_file "+path+" does not exist; starting without it")
	}
	if len(files.Doubts) > 0 {
		first := files.Doubts[0]
		d.warnings = append(d.warnings, fmt.Sprintf("env_file %s:%d: %s; `harness check` has the fix", first.File, first.Line, first.Message))
	}
	d.terminal.Secrets = slices.Concat(files.Secrets, InheritedSecrets(env.list())) // with those of its env tables
	return nil
}

func (d *draft) renderHook(values config.Values, env environment) (err error) {
	env["HARNESS_NAME"], env["HARNESS_WORKDIR"], env["HARNESS_RUN_DATADIR"] = d.record.Harness, d.workdir, d.dataDir
	hook := d.def.PreRun
	if d.stage == stagePostRun {
		hook = d.def.PostRun
		values.Paths["run.outcome"], values.Paths["run.exit_code"] = string(d.record.Outcome), strconv.Itoa(*d.record.ExitCode)
		env["HARNESS_RUN_OUTCOME"], env["HARNESS_RUN_EXIT_CODE"] = values.Paths["run.outcome"], values.Paths["run.exit_code"]
	}
	// A hook is not given the env files, but may print one. The program's start reports one that cannot be read.
	files, _ := config.ReadEnvFiles(d.def.EnvFiles)
	d.terminal.Secrets = slices.Concat(files.Secrets, InheritedSecrets(d.base))
	d.invocation.Piped = true
	d.invocation.Argv, err = d.def.RenderHook(hook, values)
	return err
}

// eventOf is the event that fired a run, or nil.
func (f *Fleet) eventOf(record ledger.Run) *trigger.Event {
	if record.Firing == 0 || record.Source == "" {
		return nil
	}
	event, err := f.Spool.Event(record.Firing)
	if err != nil {
		f.Log.Error("cannot read a stored event", "harness", record.Harness, "error", err)
	}
	return event
}

// writeEvent stores the event beside the run's log, and returns the copy that the run can read.
func (f *Fleet) writeEvent(d *draft, event *trigger.Event) (string, error) {
	if event == nil {
		return "", nil
	}
	data, err := event.Encode()
	if err != nil {
		return "", err
	}
	path := f.Layout.Run(d.record.Harness, d.record.ID, paths.RunEvent)
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, data, 0o600)); err != nil {
		d.warnings = append(d.warnings, "the event file will not be kept: "+err.Error())
		_ = os.Remove(path) // whatever part of it was written
	} else if d.def.Sandbox == nil {
		return path, nil
	}
	// The runtime directory serves a sandbox and a full disk. The program can write there,
	// so nothing that it left is followed.
	path = filepath.Join(filepath.Dir(d.input.Dir), "event.json")
	return path, errors.Join(os.RemoveAll(path), os.WriteFile(path, data, 0o600))
}

func freshDir(dir string) error { return errors.Join(os.RemoveAll(dir), os.MkdirAll(dir, 0o700)) }

func templateValues(record ledger.Run, fired bool, event *trigger.Event, eventFile string) config.Values {
	values := config.Values{Paths: map[string]string{"run.started_at": record.StartedAt.UTC().Format(time.RFC3339)}}
	if fired {
		values.Paths["run.id"] = strconv.FormatInt(record.ID, 10)
		values.Paths["run.trigger"], values.Paths["run.source"] = string(record.Trigger), record.Source
	}
	if event != nil {
		fromEvent := event.Values()
		maps.Copy(values.Paths, fromEvent.Paths)
		values.Paths["event.file"], values.Untrusted = eventFile, fromEvent.Untrusted
	}
	return values
}

// makeDirs settles the run's directories, once for all its stages.
func (d *draft) makeDirs(values config.Values) error {
	if d.workdir == "" {
		workdir, err := d.def.RenderWorkdir(values)
		if err != nil {
			return err
		}
		if workdir, err = filepath.Abs(workdir); err != nil {
			return err
		}
		if err := d.def.MakeWorkdir(workdir); err != nil {
			return fmt.Errorf("create the workdir: %w", err)
		}
		if err := d.def.PruneWorkdirs(workdir); err != nil {
			d.warnings = append(d.warnings, "cannot prune old workdirs: "+err.Error())
		}
		d.workdir = workdir
	}
	if err := checkWorkdir(d.workdir); err != nil || d.dataDir != "" || len(d.def.PreRun)+len(d.def.PostRun) == 0 {
		return err
	}
	return d.makeDataDir()
}

func checkWorkdir(dir string) error {
	info, err := os.Stat(dir)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return problem.New(api.CodeStartFailed, "workdir "+dir+" does not exist").Fix("create it, or correct workdir")
	case err == nil && !info.IsDir():
		return problem.New(api.CodeStartFailed, "workdir "+dir+" is not a directory").Fix("correct workdir")
	}
	return err
}
