package stable

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"harness/internal/config"
	"harness/internal/config/edit"
	"harness/internal/config/manifest"
	"harness/internal/config/tomldoc"
)

// offer puts each suggestion to the operator, and writes those that are chosen and load.
func (d *draft) offer(ctx context.Context, suggestions []*tomldoc.Node) error {
	for _, suggested := range suggestions {
		chosen, reason, err := d.decide(ctx, suggested)
		if err != nil {
			return err
		}
		if reason == "" {
			if err := d.try(chosen.Key, edit.Of(chosen)); err != nil {
				reason = explain(err)
			}
		}
		if reason != "" {
			d.Skipped = append(d.Skipped, Choice{chosen.Key, chosen.String(), reason})
		} else if err := d.set(chosen.Key, edit.Of(chosen)); err != nil {
			return err
		}
	}
	return nil
}

// decide gives the value to write, or the reason to skip the suggestion.
func (d *draft) decide(ctx context.Context, suggested *tomldoc.Node) (chosen *tomldoc.Node, reason string, err error) {
	if own := d.table().Get(suggested.Key); own != nil {
		return suggested, "the table sets it to " + own.String(), nil
	}
	if suggested.Key == "triggers" {
		for _, n := range suggested.Items {
			kind, name, _ := strings.Cut(n.Text, ".")
			if declared, err := d.glance(kind, kind); err != nil || !slices.ContainsFunc(declared, func(t table) bool { return t.Key == name }) {
				return suggested, fmt.Sprintf("the config has no [%s]", n.Text), err
			}
		}
	}
	switch {
	case d.AcceptDefaults:
		return suggested, "", nil
	case !d.attended():
		return suggested, "--yes takes no suggestion; --accept-defaults takes them all", nil
	}
	prompt := fmt.Sprintf("%s: the package suggests %s = %s. [a]ccept, [o]verwrite or [S]kip?", d.Name, suggested.Key, suggested)
	answer, err := d.choose(ctx, prompt, "accept", "overwrite", "skip")
	if answer == "accept" {
		return suggested, "", nil
	}
	for answer == "overwrite" {
		var typed string
		if typed, err = d.Ask(ctx, suggested.Key+" (empty skips it):"); typed == "" {
			break
		}
		chosen, invalid := manifest.ParseDefault(suggested.Key, typed)
		if invalid == nil {
			return chosen, "", nil
		}
		d.Tell(suggested.Key + ": " + invalid.Error())
	}
	return suggested, "you skipped it", err
}

// explain is the loader's errors without their positions, which are in a file that was never written.
func explain(err error) string {
	list, ok := errors.AsType[config.Errors](err)
	if !ok {
		return err.Error()
	}
	var summaries []string
	for _, e := range list {
		e.Harness = ""
		summaries = append(summaries, e.Summary())
	}
	return strings.Join(summaries, "; ")
}
