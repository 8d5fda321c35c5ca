package reconcile

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"harness/internal/agent"
	"harness/internal/api"
	"harness/internal/config"
	"harness/internal/launch"
	"harness/internal/problem"
)

// Checks looks for what would keep each harness from starting, in the environment that it would really get.
func (f *Fleet) Checks(ctx context.Context) []api.Check {
	f.mu.Lock()
	var checks []api.Check
	for _, key := range slices.Sorted(maps.Keys(f.troubles)) {
		checks = append(checks, f.troubles[key])
	}
	c := checkup{Fleet: f, budget: f.config.Budget, base: newEnvironment(f.Env)}
	var defs []*config.Harness
	boxed := map[string]func() []string{}
	for _, m := range f.listed() {
		if m.durable() && m.def.Enqueue == "" {
			defs = append(defs, m.def)
		}
		if m.running() && m.def.Sandbox != nil && m.Run.Def.Sandbox != nil {
			pid, box := m.program().PID, f.serviceOf(m, &m.Main).Sandbox
			boxed[m.name] = func() []string { return launch.Exposed(pid, box) }
		}
	}
	f.mu.Unlock()
	for _, name := range slices.Sorted(maps.Keys(boxed)) {
		if paths := boxed[name](); len(paths) > 0 {
			checks = append(checks, api.Check{
				Status: api.CheckError, Name: "hidden_files", Hint: "harness restart " + name,
				Detail: name + " can see what was made or replaced since its start: " + strings.Join(paths, ", "),
			})
		}
	}
	for _, def := range defs {
		c.checkEnvironment(def)
		c.fail("enforcement", def, agent.Enforceable(def, c.budget))
		c.fail("enforcement", def, c.enforceable(ctx, def))
	}
	if !slices.ContainsFunc(c.found, func(check api.Check) bool { return check.Name == "programs" }) {
		c.found = append(c.found, api.Check{Status: api.CheckOK, Name: "programs", Detail: "every harness's program and workdir is there"})
	}
	return append(checks, c.found...)
}

// checkup is one round of Checks. Harnesses share most of what it asks of the host, so it asks each thing once.
type checkup struct {
	*Fleet
	budget config.Budget
	base   environment
	found  []api.Check

	workdirs, sockets verdicts[string]
	programs          verdicts[[3]string]
	limits            verdicts[config.Limits]
}

type verdicts[Question comparable] map[Question]error

func (v *verdicts[Question]) on(question Question, ask func() error) error {
	if *v == nil {
		*v = verdicts[Question]{}
	}
	err, asked := (*v)[question]
	if !asked {
		err = ask()
		(*v)[question] = err
	}
	return err
}

func (c *checkup) fail(check string, def *config.Harness, err error) {
	if err != nil {
		explained := problem.From(err)
		c.found = append(c.found, api.Check{Status: api.CheckError, Name: check, Detail: def.Name + ": " + explained.Message, Hint: explained.Hint})
	}
}

func (c *checkup) warn(check string, def *config.Harness, detail, hint string) {
	c.found = append(c.found, api.Check{Status: api.CheckWarn, Name: check, Detail: def.Name + ": " + detail, Hint: hint})
}

func (c *checkup) enforceable(ctx context.Context, def *config.Harness) error {
	ask := func() error { return c.Manager.Enforceable(ctx, c.Units.Service(def)) }
	if def.Sandbox != nil {
		return ask()
	}
	return c.limits.on(def.Limits, ask)
}

func (c *checkup) checkEnvironment(def *config.Harness) {
	const path, authSocket = "PATH", "SSH_AUTH_SOCK"
	env := environment{path: c.base[path], authSocket: c.base[authSocket]}
	files, err := env.layer(def)
	if c.fail("env_file", def, err); err != nil {
		return
	}
	for _, file := range files.Missing {
		c.warn("env_file", def, file+" does not exist", "create it, or drop it from env_file")
	}
	c.fail("programs", def, c.checkProgram(def, env[path]))
	if socket := env[authSocket]; socket != "" && c.sockets.on(socket, func() error { return unix.Access(socket, unix.F_OK) }) != nil {
		c.warn("ssh_auth_sock", def, "SSH_AUTH_SOCK names "+socket+", which is gone",
			"run ssh-agent as a user service on a fixed path, and set SSH_AUTH_SOCK to it in env or env_file")
	}
	if len(def.PackageEnv) > 0 {
		c.found = append(c.found, checkPackageEnv(def.Name, c.packageEnv(def)))
	}
}

// checkProgram finds the workdir, the program, and the interpreter that its first line asks env for.
func (c *checkup) checkProgram(def *config.Harness, searchPath string) error {
	program, from := def.Adapter.Executable, ""
	if def.Kind == config.KindCommand {
		program = def.Argv[0]
	}
	if strings.Contains(program, "/") {
		if from = def.Workdir; def.WorkdirTemplated {
			return nil // it may be made for each run
		}
	}
	if !def.WorkdirTemplated {
		if err := c.workdirs.on(def.Workdir, func() error { return checkWorkdir(def.Workdir) }); err != nil {
			return err
		}
	}
	return c.programs.on([3]string{program, searchPath, from}, func() error {
		path, err := LookPath(program, searchPath, def.Workdir)
		if err != nil {
			return err
		}
		return checkInterpreter(path, searchPath, def.Workdir)
	})
}

func checkPackageEnv(name string, variables []api.PackageVariable) api.Check {
	check := api.Check{Status: api.CheckOK, Name: "agent_env", Detail: name + ": every variable is set"}
	var unset []string
	for _, v := range variables {
		switch {
		case v.Set:
			continue
		case v.Required:
			check.Status = api.CheckError
		case check.Status == api.CheckOK:
			check.Status = api.CheckWarn
		}
		unset = append(unset, strings.TrimSuffix(fmt.Sprintf("%s (%s)", v.Name, v.Description), " ()"))
	}
	if len(unset) > 0 {
		check.Detail, check.Hint = name+": unset: "+strings.Join(unset, ", "), "set them in the harness's env_file"
	}
	return check
}

// packageEnv says which of the variables that a package asks for the harness would have.
func (f *Fleet) packageEnv(def *config.Harness) (variables []api.PackageVariable) {
	if len(def.PackageEnv) == 0 {
		return nil
	}
	env := newEnvironment(f.Env)
	files, _ := env.layer(def) // an unreadable file sets nothing
	for _, asked := range def.PackageEnv {
		v := api.PackageVariable{Name: asked.Name, Set: env[asked.Name] != "", Required: asked.Required, Secret: asked.Secret, Description: asked.Description}
		if _, inFile := files.Vars[v.Name]; v.Set && inFile {
			v.From = "env_file"
		} else if v.Set {
			v.From = "environment"
		}
		variables = append(variables, v)
	}
	return variables
}
