package main

import (
	"fmt"
	"path/filepath"
	"strings"
)

// stable commits n packages, tidy-0 and up, to a new repository.
func (b *bench) stable(n int) string {
	git := b.program("git", "-c", "user.name=bench", "-c", "user.email=bench@example.com")
	prose := strings.Repeat("It reads the day's commits, notes what looks unfinished and writes a short report.\n", 40)
	for i := range n {
		dir := filepath.Join(git.home, "packages", fmt.Sprint("tidy-", i))
		writeFile(filepath.Join(dir, "package.toml"), fmt.Sprintf(`[package]
name = "tidy-%d"
version = "1.0"
description = "Tidies repository %[1]d"
author = "bench"
license = "MIT OR Apache-2.0"
[harness]
harness = "claude-code"
prompt_file = "prompt.md"
[requests]
network = true
`, i))
		writeFile(filepath.Join(dir, "README.md"), fmt.Sprint("# Tidy ", i, "\n", prose))
		writeFile(filepath.Join(dir, "prompt.md"), fmt.Sprint("Tidy repository ", i, ".\n", prose))
	}
	git.run("init")
	git.run("add", ".")
	git.run("commit", "-m", "Add packages")
	return git.home
}

func measurePackages(b *bench) {
	h, stable := b.instance(""), b.stable(1000)
	h.run("stable", "add", "team", stable)
	taken := interleave(5, h.timing("tidy-999", "agent", "search", "tidies"), h.timing("", "stable", "lint", stable))
	b.record("`agent search`, 1,000 packages", taken[0].median(), atMost(1000, "ms"))
	b.record("`stable lint`, 1,000 packages", taken[1].median(), atMost(1000, "ms"))
}
