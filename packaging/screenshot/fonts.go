package main

import (
	"fmt"
	"log"
	"os"
	"os/exec"

	"golang.org/x/image/font"
	"golang.org/x/image/font/opentype"
)

// fonts holds faces by fontconfig pattern, which is how a terminal finds a glyph too.
type fonts map[string]font.Face

func (f fonts) with(r rune, bold bool) font.Face {
	pattern := "DejaVu Sans Mono"
	if bold {
		pattern += ":bold"
	}
	if r > '~' {
		pattern += fmt.Sprintf(":charset=%x", r)
	}
	if f[pattern] == nil {
		face, err := load(pattern)
		if err != nil {
			log.Fatalf("font %s: %v", pattern, err)
		}
		f[pattern] = face
	}
	return f[pattern]
}

func load(pattern string) (font.Face, error) {
	path, err := exec.Command("fc-match", "--format", "%{file}", pattern).Output()
	if err != nil {
		return nil, err
	}
	data, err := os.ReadFile(string(path))
	if err != nil {
		return nil, err
	}
	collection, err := opentype.ParseCollection(data)
	if err != nil {
		return nil, err
	}
	first, err := collection.Font(0)
	if err != nil {
		return nil, err
	}
	return opentype.NewFace(first, &opentype.FaceOptions{Size: fontSize, DPI: 72})
}
