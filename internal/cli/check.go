package cli

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"

	"github.com/spf13/cobra"

	"harness/internal/agent"
	"harness/internal/config"
	"harness/internal/paths"
	"harness/internal/problem"
	"harness/internal/ui"
)

type checkOptions struct {
	file                    string
	project, strict, schema bool
}

// checkReport is what check finds, and its JSON.
type checkReport struct {
	OK        bool           `json:"ok"`
	Files     []string       `json:"files"`
	Harnesses int            `json:"harnesses"`
	Errors    []config.Error `json:"errors"`
	Warnings  []config.Error `json:"warnings"`
}

func checkCommand(a *app) *cobra.Command {
	var o checkOptions
	cmd := &cobra.Command{
		Use:   "check [FILE]",
		Short: "Find every mistake in the config",
		Long: `Check the global config, its drop-ins, and the project that you are in. It needs no daemon and
starts nothing. It exits 1 if there is an error.

FILE is checked as a global config, or as a project's if it has a [project] table.`,
		Example: `  harness check
  harness check --strict deploy/harness.toml
  harness check --schema > harness.schema.json`,
		Args: needs("[FILE]"),
		RunE: func(_ *cobra.Command, args []string) error {
			if len(args) > 0 {
				o.file = args[0]
			}
			return runCheck(a, o)
		},
	}
	cmd.Flags().BoolVar(&o.project, "project", false, "check FILE as a project's file")
	cmd.Flags().BoolVar(&o.strict, "strict", false, "exit 1 on warnings too")
	cmd.Flags().BoolVar(&o.schema, "schema", false, "print the config's JSON Schema, for editors")
	return cmd
}

// collectRarely is for a verb that loads the config and exits. A large one then loads in three quarters of the time.
func collectRarely() { debug.SetGCPercent(400) }

func runCheck(a *app, o checkOptions) error {
	collectRarely()
	if o.schema {
		schema, err := config.JSONSchema()
		if err != nil {
			return err
		}
		return a.out.Print(string(schema) + "\n")
	}
	layout, err := a.layout()
	if err != nil {
		return err
	}
	global, project, err := filesToCheck(a, o, layout)
	if err != nil {
		return err
	}
	r := checkReport{Files: []string{}, Errors: []config.Error{}, Warnings: []config.Error{}}
	cfg, err := config.Load(global, layout)
	if o.file == "" || project == "" {
		r.addGlobal(global, cfg, err)
	}
	if project != "" {
		r.Files = append(r.Files, project)
		if p, err := cfg.LoadProject(project, layout); r.loaded(err) {
			r.addHarnesses(p.Warnings, p.Harnesses, cfg)
		}
	}
	if len(r.Files) == 0 {
		return problem.Newf(codeNoConfig, "%s does not exist", global).Fix("create it with: harness init")
	}
	r.OK = len(r.Errors) == 0 && (!o.strict || len(r.Warnings) == 0)
	if a.json {
		err = printJSON(a, r)
	} else {
		err = r.print(a)
	}
	if err == nil && !r.OK {
		return exitError{code: exitFailure}
	}
	return err
}

func filesToCheck(a *app, o checkOptions, layout paths.Layout) (global, project string, err error) {
	if global, err = a.configFile(); err != nil {
		return "", "", err
	}
	if o.file == "" {
		cwd, err := os.Getwd()
		project, found := config.FindProject(cwd, layout, global)
		if err == nil && o.project && !found {
			err = problem.New(codeNoProject, "there is no harness.toml here or above").Fix("name the file, or change to the project's directory")
		}
		return global, project, err
	}
	file, err := filepath.Abs(o.file)
	if err != nil {
		return "", "", err
	}
	if _, err := os.Stat(file); err != nil {
		return "", "", problem.New(codeNoConfig, err.Error()).Fix("check the path")
	}
	switch {
	case o.project || config.IsProjectFile(file) && !config.SameFile(file, global):
		return global, file, nil
	case config.IsDropIn(global, file, layout): // it means nothing without the rest
		return global, "", nil
	}
	return file, "", nil
}

func (r *checkReport) loaded(err error) bool {
	faults, _ := errors.AsType[config.Errors](err)
	r.Errors = append(r.Errors, faults...)
	return err == nil
}

func (r *checkReport) addGlobal(path string, cfg *config.Config, err error) {
	if !r.loaded(err) {
		r.Files = append(r.Files, path)
		return
	}
	r.Files = append(r.Files, cfg.Files...)
	r.addHarnesses(cfg.Warnings, cfg.Harnesses, cfg)
	r.Warnings = append(r.Warnings, cfg.Advise()...)
}

func (r *checkReport) addHarnesses(warnings []config.Error, harnesses []*config.Harness, global *config.Config) {
	var budget config.Budget
	if global != nil {
		budget = global.Budget
	}
	r.Harnesses += len(harnesses)
	r.Warnings = append(r.Warnings, warnings...)
	adviser := config.NewAdviser()
	for _, h := range harnesses {
		for _, warning := range adviser.Advise(h) {
			if warning.Harness != "" || !slices.Contains(r.Warnings, warning) { // harnesses share env files
				r.Warnings = append(r.Warnings, warning)
			}
		}
		if err := agent.Enforceable(h, budget); err != nil {
			r.Warnings = append(r.Warnings, config.Error{
				File: h.File, Line: h.Line, Harness: h.Name, Message: "will not start: " + err.Error(), Hint: problem.From(err).Hint,
			})
		}
	}
}

// print writes each finding as compilers do, so that editors can jump to it.
func (r *checkReport) print(a *app) error {
	var err error
	list := func(findings []config.Error, label ui.Span) {
		for _, f := range findings {
			err = errors.Join(err, a.out.Line(ui.Faint.Of(f.Position()+": "), label, ui.Plain.Of(f.Summary())))
			if f.Hint != "" {
				err = errors.Join(err, a.out.Line(ui.Accent.Of("  → "+f.Hint)))
			}
		}
	}
	list(r.Errors, ui.Bad.Of("error: "))
	list(r.Warnings, ui.Warn.Of("warning: "))
	warnings := ""
	if len(r.Warnings) > 0 {
		warnings = ", " + ui.Count(len(r.Warnings), "warning")
	}
	if !r.OK {
		return errors.Join(err, a.out.Line(ui.Bad.Of(ui.Count(len(r.Errors), "error")+warnings)))
	}
	where := r.Files[0]
	if len(r.Files) > 1 {
		where += " and " + ui.Count(len(r.Files)-1, "more file")
	}
	return errors.Join(err, a.done(fmt.Sprintf("ok — %s in %s%s", ui.Count(r.Harnesses, "harness"), where, warnings), ""))
}
