package cli

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/spf13/cobra"

	"harness/internal/api"
	"harness/internal/config"
	"harness/internal/problem"
	"harness/internal/remote"
	"harness/internal/ui"
)

const allHostsFlag = "all-hosts"

func (a *app) offerAllHosts(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&a.allHosts, allHostsFlag, false, "ask this machine and every [host.NAME]")
}

// survey is one question for every host, and how to show the answers.
type survey[Row any] struct {
	ask   func(context.Context, *api.Client) ([]Row, error)
	table func([]Row) *ui.Table
	order func(a, b *Row) int // nil keeps the rows of a host together
	none  string
}

func asking[In, Row any](op api.Op[In, []Row], in In) func(context.Context, *api.Client) ([]Row, error) {
	return func(ctx context.Context, c *api.Client) ([]Row, error) { return op.Call(ctx, c, in) }
}

type answer[Row any] struct {
	host string
	rows []Row
	err  error
}

type hostRow[Row any] struct {
	host string
	row  *Row
}

// hostFailure stands in for the rows of a host that gave none.
type hostFailure struct {
	Host  string         `json:"host"`
	Error *problem.Error `json:"host_error"`
}

func (s survey[Row]) run(ctx context.Context, a *app) error {
	spinner := a.spin("asking the hosts")
	answers, err := s.gather(ctx, a)
	if spinner.Stop(); err != nil {
		return err
	}
	var rows []hostRow[Row]
	var failures []hostFailure
	var silent []string
	unknown := 0
	for _, answer := range answers {
		switch {
		case problem.Is(answer.err, api.CodeBadRequest):
			return usageError{answer.err}
		case problem.Is(answer.err, api.CodeUnknownHarness): // a harness need not be on every host
			if unknown++; unknown == len(answers) {
				return answer.err
			}
		case answer.err != nil:
			failure := problem.From(answer.err)
			if answer.host != config.LocalHost {
				failure.Hint = onHost(answer.host, failure.Hint)
			}
			failures, silent = append(failures, hostFailure{answer.host, failure}), append(silent, answer.host)
		}
		for i := range answer.rows {
			rows = append(rows, hostRow[Row]{answer.host, &answer.rows[i]})
		}
	}
	if s.order != nil {
		slices.SortStableFunc(rows, func(a, b hostRow[Row]) int { return s.order(a.row, b.row) })
	}
	if err := s.print(a, rows, failures); err != nil || len(failures) == 0 {
		return err
	}
	return problem.Newf(remote.CodeUnreachable, "the list lacks %s", strings.Join(silent, ", ")).Fix(failures[0].Error.Hint)
}

func (s survey[Row]) gather(ctx context.Context, a *app) ([]answer[Row], error) {
	c, err := a.ownConfig()
	if err != nil {
		return nil, err
	} else if len(c.Hosts) == 0 {
		return nil, problem.New(api.CodeBadRequest, "the config names no other host").Fix(`add a [host.NAME] table with address = "USER@HOST"`)
	}
	local, err := a.client()
	if err != nil {
		return nil, err
	}
	bounded, cancel := context.WithTimeout(ctx, remote.Patience)
	defer cancel()
	answers := make([]answer[Row], 1+len(c.Hosts))
	ask := func(i int, host string, client *api.Client) {
		rows, err := s.ask(bounded, client)
		if errors.Is(err, context.DeadlineExceeded) {
			err = problem.Newf(remote.CodeUnreachable, "%s gave no answer in %s", host, remote.Patience).Fix("see how it is: harness daemon status")
		}
		answers[i] = answer[Row]{host, rows, err}
	}
	var asking sync.WaitGroup
	for i, host := range c.Hosts {
		asking.Go(func() {
			link := remote.NewLink(host)
			defer link.Close()
			ask(1+i, host.Name, link.Client())
		})
	}
	ask(0, config.LocalHost, local)
	asking.Wait()
	if len(c.Harnesses) == 0 && problem.Is(answers[0].err, api.CodeDaemonDown) {
		answers = answers[1:] // this machine only watches the others
	}
	return answers, ctx.Err()
}

func (s survey[Row]) print(a *app, rows []hostRow[Row], failures []hostFailure) error {
	if a.json {
		return printHostRows(a, rows, failures)
	} else if len(rows)+len(failures) == 0 {
		return a.out.Line(ui.Plain.Of(s.none))
	}
	var plain []Row
	var hosts []ui.Span
	for _, r := range rows {
		plain, hosts = append(plain, *r.row), append(hosts, ui.Accent.Of(r.host))
	}
	table := s.table(plain)
	for _, failure := range failures {
		mark := "✖ unreachable"
		if failure.Error.Code != remote.CodeUnreachable {
			mark = "✖ " + strings.ReplaceAll(failure.Error.Code, "_", " ")
		}
		table.Row(ui.Bad.Of(mark))
		if hosts = append(hosts, ui.Bad.Of(failure.Host)); a.out.Terminal {
			table.Note(ui.Faint.Of("↳ " + failure.Error.Message))
		} else {
			a.note(failure.Error.Message)
		}
	}
	return a.out.Table(table.Prepend(ui.Column{Title: "HOST"}, hosts))
}

// printHostRows prints the verb's own objects, each with a host.
func printHostRows[Row any](a *app, rows []hostRow[Row], failures []hostFailure) error {
	var objects []json.RawMessage
	for _, r := range rows {
		var object bytes.Buffer
		if err := writeJSON(&object, []*Row{r.row}, ""); err != nil {
			return err
		}
		host, _ := json.Marshal(r.host) // a string
		objects = append(objects, fmt.Appendf(nil, `{"host":%s,%s`, host, object.Bytes()[len("[{"):object.Len()-len("]\n")]))
	}
	for _, failure := range failures {
		object, _ := json.Marshal(failure) // strings
		objects = append(objects, object)
	}
	return printJSON(a, objects)
}
