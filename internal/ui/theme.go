// Package ui is how harness looks: the palette, tables, and the wording of states and times.
// The command line and the dashboard share it. It never queries the terminal.
package ui

import (
	"io"
	"strings"

	"github.com/charmbracelet/lipgloss"
	"github.com/muesli/termenv"
)

// Tone is what a piece of text means. Words and glyphs always say the same without it.
type Tone uint8

// The tones.
const (
	Plain  Tone = iota
	Strong      // names and headings
	Faint       // context
	Accent      // commands to type
	Good        // running, success
	Warn        // degraded, held, waiting
	Busy        // on the way to another state
	Off         // stopped
	Bad         // failed
	tones
)

// Background is the colour behind the text.
type Background uint8

// An unknown background gets mid-tones that read on both black and white.
const (
	UnknownBackground Background = iota
	DarkBackground
	LightBackground
)

// palette holds each tone's xterm colour by Background, then its nearest of the basic sixteen.
var palette = [tones][4]string{
	Faint:  {"244", "245", "242", "8"},
	Accent: {"99", "141", "91", "5"},
	Good:   {"35", "78", "28", "2"},
	Warn:   {"172", "214", "130", "3"},
	Busy:   {"32", "81", "25", "6"},
	Off:    {"168", "211", "125", "5"},
	Bad:    {"196", "203", "160", "1"},
}

// Theme paints text for one terminal. A nil Theme paints nothing.
type Theme struct {
	renderer   *lipgloss.Renderer
	background Background
	// Each tone's escape sequences are rendered once, because a table paints thousands of cells.
	before, after [tones]string
}

// NewTheme returns the theme of a terminal with this environment: TERM, NO_COLOR and COLORFGBG count.
func NewTheme(getenv func(string) string) *Theme {
	terminal := termenv.NewOutput(io.Discard, termenv.WithTTY(true), termenv.WithEnvironment(environment(getenv)))
	return newTheme(terminal.EnvColorProfile(), backgroundOf(getenv("COLORFGBG")))
}

// On returns the theme for a background that the caller has learned.
func (t *Theme) On(background Background) *Theme {
	if t == nil {
		return nil
	}
	return newTheme(t.renderer.ColorProfile(), background)
}

func newTheme(profile termenv.Profile, background Background) *Theme {
	t := &Theme{renderer: lipgloss.NewRenderer(io.Discard), background: background}
	t.renderer.SetColorProfile(profile)
	t.renderer.SetHasDarkBackground(background != LightBackground)
	for tone := Strong; tone < tones; tone++ {
		t.before[tone], t.after[tone], _ = strings.Cut(t.Style(tone).Render("x"), "x")
	}
	return t
}

// Color is a tone's colour, for borders and backgrounds.
func (t *Theme) Color(tone Tone) lipgloss.TerminalColor {
	if t == nil || palette[tone][0] == "" {
		return lipgloss.NoColor{}
	}
	color := palette[tone][t.background]
	return lipgloss.CompleteColor{TrueColor: color, ANSI256: color, ANSI: palette[tone][3]}
}

// Style is a tone as a lipgloss style to build on.
func (t *Theme) Style(tone Tone) lipgloss.Style {
	if t == nil {
		return lipgloss.NewStyle()
	}
	return t.renderer.NewStyle().Foreground(t.Color(tone)).Bold(tone == Strong)
}

// Paint colours text that is already Clean.
func (t *Theme) Paint(tone Tone, text string) string {
	if t == nil || text == "" {
		return text
	}
	return t.before[tone] + text + t.after[tone]
}

// backgroundOf reads COLORFGBG, whose last field is the background's number.
func backgroundOf(colors string) Background {
	switch colors[strings.LastIndexByte(colors, ';')+1:] {
	case "7", "15":
		return LightBackground
	case "0", "8":
		return DarkBackground
	}
	return UnknownBackground
}

type environment func(string) string

func (e environment) Getenv(name string) string { return e(name) }
func (environment) Environ() []string           { return nil }
