package main

import (
	"context"
	"fmt"
	"time"

	"github.com/gdamore/tcell/v2"

	"sluice/internal/inspect"
)

// sideStep is how many columns an arrow key scrolls.
const sideStep = 20

// liveTable is top's screen.
type liveTable struct {
	screen    tcell.Screen
	lines     []tableLine
	top, left int // how far it is scrolled
}

// showLive draws the table until the user ends it.
func showLive(ctx context.Context, meter *meter, first []*inspect.Status) error {
	screen, err := tcell.NewScreen()
	if err == nil {
		err = screen.Init()
	}
	if err != nil {
		return fmt.Errorf("cannot draw on this terminal; set TERM, or use --once: %w", err)
	}
	defer screen.Fini()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	events, updates := make(chan tcell.Event), make(chan []tableLine)
	go screen.ChannelEvents(events, ctx.Done())
	go readEachInterval(ctx, meter, updates)

	t := liveTable{screen: screen, lines: statusLines(first)}
	for {
		t.draw()
		select {
		case <-ctx.Done():
			return nil
		case t.lines = <-updates:
		case event := <-events:
			if endsTop(event) {
				return nil
			}
			t.scroll(event)
		}
	}
}

func readEachInterval(ctx context.Context, meter *meter, updates chan<- []tableLine) {
	for range time.Tick(topInterval) {
		statuses, err := meter.read(ctx)
		lines := statusLines(statuses)
		if err != nil {
			lines = []tableLine{{alertLine, printable(err.Error())}}
		}
		select {
		case <-ctx.Done():
			return
		case updates <- lines:
		}
	}
}

func endsTop(event tcell.Event) bool {
	switch event := event.(type) {
	case *tcell.EventKey:
		return event.Key() == tcell.KeyCtrlC || event.Key() == tcell.KeyEscape || event.Rune() == 'q'
	case *tcell.EventError, nil: // the terminal is gone
		return true
	}
	return false
}

func (t *liveTable) scroll(event tcell.Event) {
	key, isKey := event.(*tcell.EventKey)
	if !isKey {
		return
	}
	_, height := t.screen.Size()
	switch key.Key() {
	case tcell.KeyUp:
		t.top--
	case tcell.KeyDown:
		t.top++
	case tcell.KeyPgUp:
		t.top -= height - 1
	case tcell.KeyPgDn:
		t.top += height - 1
	case tcell.KeyHome:
		t.top, t.left = 0, 0
	case tcell.KeyEnd:
		t.top = len(t.lines)
	case tcell.KeyLeft:
		t.left = max(t.left-sideStep, 0)
	case tcell.KeyRight:
		t.left += sideStep
	}
}

func (t *liveTable) draw() {
	styles := map[lineKind]tcell.Style{
		headingLine: tcell.StyleDefault.Bold(true),
		alertLine:   tcell.StyleDefault.Foreground(tcell.ColorRed),
	}
	_, height := t.screen.Size()
	room := max(height-1, 0)
	t.top = max(min(t.top, len(t.lines)-room), 0)
	end := min(t.top+room, len(t.lines))
	t.screen.Clear()
	for y, line := range t.lines[t.top:end] {
		characters := []rune(line.text)
		t.screen.PutStrStyled(0, y, string(characters[min(t.left, len(characters)):]), styles[line.kind])
	}
	foot := fmt.Sprintf(" lines %d-%d of %d | arrows scroll | q ends ", t.top+1, end, len(t.lines))
	t.screen.PutStrStyled(0, room, foot, tcell.StyleDefault.Reverse(true))
	t.screen.Show()
}
