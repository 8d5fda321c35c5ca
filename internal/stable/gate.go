package stable

import (
	"context"
	"fmt"
	"strings"

	"harness/internal/problem"
)

// Session is the operator's side of an install: the flags, and the terminal if there is one.
type Session struct {
	Yes, ForceUnsafe, AcceptDefaults bool

	Show func(*Report) error
	Tell func(text string)
	Ask  func(ctx context.Context, prompt string) (string, error) // nil with no terminal
}

func (s Session) attended() bool { return s.Ask != nil && !s.Yes }

// blocked refuses a package that no answer could let through.
func (s Session) blocked(r *Report) error {
	switch findings := high(r.Findings); {
	case len(findings) > 0 && !s.ForceUnsafe:
		return problem.Newf(CodeBlocked, "%s has high findings:%s", r.Ref, itemize(findings)).
			Fix("read those lines; to go on all the same, add --force-unsafe on a terminal")
	case len(findings) > 0 && s.Ask == nil:
		return problem.Newf(CodeBlocked, "--force-unsafe needs a terminal, and %s has high findings:%s", r.Ref, itemize(findings)).
			Fix("run it on a terminal, and retype the package's name when asked")
	case r.WantsWrite() && s.Ask == nil:
		return problem.Newf(CodeBlocked, `%s requests mcp_allow "write", which needs a terminal, even with --yes`, r.Ref).
			Fix("run it on a terminal, and retype the package's name when asked")
	}
	return nil
}

// gate returns nil once the operator has accepted the package.
func (s Session) gate(ctx context.Context, r *Report, question string) error {
	if err := s.blocked(r); err != nil {
		return err
	}
	var risks []string
	if len(high(r.Findings)) > 0 {
		risks = append(risks, "its high findings")
	}
	if r.WantsWrite() {
		risks = append(risks, "its request for write")
	}
	if len(risks) == 0 {
		return s.confirm(ctx, question)
	}
	typed, err := s.Ask(ctx, fmt.Sprintf("%s To accept %s, type %s:", question, strings.Join(risks, " and "), r.Ref))
	if err == nil && typed != r.Ref {
		return problem.Newf(CodeUnconfirmed, "that is not %s, so nothing was changed", r.Ref)
	}
	return err
}

func (s Session) confirm(ctx context.Context, question string) error {
	if s.Yes {
		return nil
	}
	if s.Ask == nil {
		return problem.New(CodeUnconfirmed, "there is no terminal to confirm on, so nothing was changed").Fix("add --yes")
	}
	answer, err := s.Ask(ctx, question+" [y/N]")
	if err == nil && !strings.EqualFold(answer, "y") && !strings.EqualFold(answer, "yes") {
		return errDeclined()
	}
	return err
}

func errDeclined() error { return problem.New(CodeUnconfirmed, "declined, so nothing was changed") }

// choose asks until the answer is one of the words or its first letter. An empty answer gives "".
func (s Session) choose(ctx context.Context, prompt string, words ...string) (string, error) {
	for {
		answer, err := s.Ask(ctx, prompt)
		if err != nil || answer == "" {
			return "", err
		}
		for _, word := range words {
			if strings.EqualFold(answer, word) || strings.EqualFold(answer, word[:1]) {
				return word, nil
			}
		}
	}
}
