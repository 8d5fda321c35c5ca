package reconcile

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"harness/internal/api"
	"harness/internal/config"
	"harness/internal/problem"
	"harness/ledger"
)

// environment is a program's variables, as the layers are laid down.
type environment map[string]string

// newEnvironment is base without what describes another process: its unit, its run, its terminal multiplexer.
func newEnvironment(base []string) environment {
	env := environment{}
	env.setAll(base)
	maps.DeleteFunc(env, func(name, _ string) bool {
		switch name {
		case "NOTIFY_SOCKET", "INVOCATION_ID", "JOURNAL_STREAM", "SYSTEMD_EXEC_PID", "MAINPID", "FDSTORE",
			"MEMORY_PRESSURE_WATCH", "MEMORY_PRESSURE_WRITE", "TMUX", "TMUX_PANE", "STY", "COLUMNS", "LINES":
			return true
		}
		return strings.HasPrefix(name, "LISTEN_") || strings.HasPrefix(name, "WATCHDOG_") || isRunVariable(name)
	})
	if term := env["TERM"]; term == "" || term == "dumb" {
		env["TERM"] = "xterm-256color"
	}
	if _, set := env["COLORTERM"]; !set {
		env["COLORTERM"] = "truecolor"
	}
	return env
}

func isRunVariable(name string) bool {
	switch name {
	case "HARNESS_RUN_ID", "HARNESS_RUN_TRIGGER", "HARNESS_RUN_SOURCE", "HARNESS_EVENT_FILE", "HARNESS_PROMPT_FILE":
		return true
	}
	return false
}

func (e environment) setAll(assignments []string) {
	for _, assignment := range assignments {
		if name, value, ok := strings.Cut(assignment, "="); ok {
			e[name] = value
		}
	}
}

// layer adds the adapter's variables, the harness's, then its env files'.
func (e environment) layer(def *config.Harness) (config.Env, error) {
	files, err := config.ReadEnvFiles(def.EnvFiles)
	maps.Copy(e, def.Adapter.Env)
	maps.Copy(e, def.Env)
	maps.Copy(e, files.Vars)
	return files, err
}

// setRunVariables outranks every other layer. One that does not apply is unset.
func (e environment) setRunVariables(record ledger.Run, eventFile string) {
	for name, value := range map[string]string{
		"HARNESS_RUN_ID": strconv.FormatInt(record.ID, 10), "HARNESS_RUN_TRIGGER": string(record.Trigger),
		"HARNESS_RUN_SOURCE": record.Source, "HARNESS_EVENT_FILE": eventFile,
	} {
		if e[name] = value; value == "" {
			delete(e, name)
		}
	}
}

func (e environment) list() []string {
	list := make([]string, 0, len(e))
	for name, value := range e {
		list = append(list, name+"="+value)
	}
	slices.Sort(list)
	return list
}

// LookPath finds a program as the harness would see it: on its own PATH, from its own workdir.
func LookPath(program, searchPath, workdir string) (string, error) {
	if strings.Contains(program, "/") {
		path := program
		if !filepath.IsAbs(path) {
			path = filepath.Join(workdir, path)
		}
		if err := executable(path); err != nil {
			return "", problem.Newf(api.CodeStartFailed, "cannot run %s: %v", path, err).Fix("correct the path, or make the file executable")
		}
		return path, nil
	}
	for _, dir := range filepath.SplitList(searchPath) {
		if path := filepath.Join(dir, program); filepath.IsAbs(dir) && executable(path) == nil {
			return path, nil
		}
	}
	return "", problem.Newf(api.CodeStartFailed, "no program %q on PATH=%s", program, searchPath).
		Fix("install it, or set PATH in the harness's env or env_file")
}

func executable(path string) error {
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		return unix.EISDIR
	}
	return unix.Access(path, unix.X_OK)
}

// stampOf changes when one of the files is edited, made or removed.
func stampOf(files []string) string {
	var stamp strings.Builder
	for _, path := range files {
		if info, err := os.Stat(path); err == nil {
			fmt.Fprint(&stamp, info.ModTime().UnixNano(), info.Size())
		}
		stamp.WriteByte(';')
	}
	return stamp.String()
}

// checkInterpreter finds what a script's first line asks env for. Without it the script would only exit 127, over and over.
func checkInterpreter(script, searchPath, workdir string) error {
	file, err := os.Open(script)
	if err != nil {
		return nil // it may be executable and not readable
	}
	defer file.Close()
	start := make([]byte, 256)
	n, _ := file.Read(start)
	line, _, _ := strings.Cut(string(start[:n]), "\n")
	words := strings.Fields(strings.TrimPrefix(line, "#!"))
	if !strings.HasPrefix(line, "#!") || len(words) != 2 || filepath.Base(words[0]) != "env" {
		return nil
	}
	if _, err := LookPath(words[1], searchPath, workdir); err != nil {
		return fmt.Errorf("%s needs an interpreter: %w", script, err)
	}
	return nil
}

// InheritedSecrets picks the values to mask from an environment that nobody wrote for the run, such as a shell's.
// It is stricter than for an env_file, or GIT_AUTHOR_NAME and SSH_AUTH_SOCK would vanish from answers.
func InheritedSecrets(environ []string) (secrets []string) {
	const shortest = 12
	endings := []string{"_KEY", "APIKEY", "TOKEN", "SECRET", "PASSWORD", "PASSWD", "PASSPHRASE", "_PASS", "_AUTH", "CREDENTIAL", "CREDENTIALS"}
	for _, variable := range environ {
		name, value, _ := strings.Cut(variable, "=")
		name = strings.ToUpper(name)
		if len(value) >= shortest && slices.ContainsFunc(endings, func(ending string) bool { return strings.HasSuffix(name, ending) }) && !namesFile(value) {
			secrets = append(secrets, value)
		}
	}
	return secrets
}

func namesFile(value string) bool {
	return filepath.IsAbs(value) && unix.Access(value, unix.F_OK) == nil
}
