// Command screenshot draws a terminal's contents, as `tmux capture-pane -e -N` prints them, as a PNG.
// Under the name claude it is the tests' stand-in agent, so that the pictured fleet needs no account.
package main

import (
	"flag"
	"image"
	"image/color"
	"image/draw"
	"image/png"
	"io"
	"log"
	"os"
	"path/filepath"
	"strings"

	uv "github.com/charmbracelet/ultraviolet"
	"golang.org/x/image/font"
	"golang.org/x/image/math/fixed"

	"harness/internal/agent/agenttest"
)

// At this size the font's cells are whole pixels, so lines and bars meet.
const (
	fontSize              = 23.25
	cellWidth, cellHeight = 14, 27
	baseline              = 22
	margin                = 20
)

func main() {
	if filepath.Base(os.Args[0]) == "claude" {
		agenttest.Main()
		return
	}
	light := flag.Bool("light", false, "dark text on white")
	flag.Parse()
	text, err := io.ReadAll(os.Stdin)
	if err != nil {
		log.Fatal(err)
	}
	ink, paper := color.RGBA{0xd8, 0xda, 0xe0, 0xff}, color.RGBA{0x16, 0x18, 0x1d, 0xff}
	if *light {
		ink, paper = color.RGBA{0x20, 0x22, 0x26, 0xff}, color.RGBA{0xff, 0xff, 0xff, 0xff}
	}
	if err := png.Encode(os.Stdout, picture(strings.TrimSuffix(string(text), "\n"), ink, paper)); err != nil {
		log.Fatal(err)
	}
}

func picture(text string, ink, paper color.Color) image.Image {
	styled := uv.NewStyledString(text)
	area := styled.Bounds()
	cells := uv.NewScreenBuffer(area.Dx(), area.Dy())
	styled.Draw(cells, area)
	canvas := image.NewRGBA(image.Rect(0, 0, area.Dx()*cellWidth+2*margin, area.Dy()*cellHeight+2*margin))
	draw.Draw(canvas, canvas.Bounds(), image.NewUniform(paper), image.Point{}, draw.Src)
	faces := fonts{}
	for y := range area.Dy() {
		for x := range area.Dx() {
			cell := cells.CellAt(x, y)
			if cell == nil || cell.Content == "" {
				continue
			}
			front, back := orElse(cell.Style.Fg, ink), orElse(cell.Style.Bg, paper)
			if cell.Style.Attrs&uv.AttrReverse != 0 {
				front, back = back, front
			}
			box := image.Rect(0, 0, cell.Width*cellWidth, cellHeight).Add(image.Pt(margin+x*cellWidth, margin+y*cellHeight))
			if back != paper {
				draw.Draw(canvas, box, image.NewUniform(back), image.Point{}, draw.Src)
			}
			pen := font.Drawer{Dst: canvas, Src: image.NewUniform(front), Face: faces.with([]rune(cell.Content)[0], cell.Style.Attrs&uv.AttrBold != 0)}
			pen.Dot = fixed.P(box.Min.X, box.Min.Y+baseline)
			pen.Dot.X += (fixed.I(box.Dx()) - pen.MeasureString(cell.Content)) / 2
			pen.DrawString(cell.Content)
		}
	}
	return canvas
}

func orElse(c, fallback color.Color) color.Color {
	if c == nil {
		return fallback
	}
	return c
}
