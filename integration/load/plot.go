package load

import (
	"bytes"
	"fmt"
	"html"
	"slices"
	"time"
)

// Panel is one change in a plot.
type Panel struct {
	Title string
	Span  Span
}

const (
	plotLeft, plotWidth       = 50, 800
	panelHeight, panelSpacing = 90, 150
	// The axes, in seconds. Time begins a little before the first request that the change touched.
	plotBefore, plotSeconds, plotSlowest = 1.0, 20.0, 5.0
)

// Plot draws each request as SVG: when it was sent, how long it took, and whether it failed.
func Plot(panels ...Panel) []byte {
	var svg bytes.Buffer
	fmt.Fprintf(&svg, `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 %d %d" font-family="sans-serif" font-size="12">`+"\n"+
		`<rect width="100%%" height="100%%" fill="white"/>`+"\n", plotLeft+plotWidth+20, len(panels)*panelSpacing+25)
	for i, panel := range panels {
		panel.draw(&svg, float64(i*panelSpacing+30+panelHeight))
	}
	fmt.Fprintf(&svg, `<text x="%d" y="%d">Each mark is a request: when it was sent (across) and how long it took (up). `+
		`<tspan fill="#0072b2">● succeeded</tspan> <tspan fill="#d55e00">× failed</tspan></text>`+"\n</svg>\n", plotLeft, len(panels)*panelSpacing+12)
	return svg.Bytes()
}

func (p Panel) draw(svg *bytes.Buffer, base float64) {
	x := func(seconds float64) float64 { return plotLeft + (seconds+plotBefore)/plotSeconds*plotWidth }
	y := func(seconds float64) float64 { return base - min(seconds/plotSlowest, 1)*panelHeight }
	fmt.Fprintf(svg, `<text x="%d" y="%.0f"><tspan font-weight="bold">%s:</tspan> %.1f s without a write, %d failed</text>`+"\n",
		plotLeft, base-panelHeight-10, html.EscapeString(p.Title), p.Span.Pause().Seconds(), len(p.Span.Failed()))
	for s := 0.0; s < plotSeconds-plotBefore; s += 2 {
		fmt.Fprintf(svg, `<path d="M%.0f %.0fv-%d" stroke="#e5e5e5"/><text x="%.0[1]f" y="%.0[4]f" text-anchor="middle">%.0f s</text>`+"\n", x(s), base, panelHeight, base+18, s)
	}
	for _, s := range []float64{0, plotSlowest} {
		fmt.Fprintf(svg, `<path d="M%d %.0fh%d" stroke="#e5e5e5"/><text x="%d" y="%.0f" text-anchor="end">%.0f s</text>`+"\n", plotLeft, y(s), plotWidth, plotLeft-8, y(s)+4, s)
	}
	first := max(0, slices.IndexFunc(p.Span, func(r Request) bool { return r.Err != nil || r.Took > time.Second/2 }))
	var succeeded, failed bytes.Buffer
	for _, r := range p.Span {
		switch at := r.Sent.Sub(p.Span[first].Sent).Seconds(); {
		case at < -plotBefore || at > plotSeconds-plotBefore:
		case r.Err == nil:
			fmt.Fprintf(&succeeded, "M%.0f %.0fh0", x(at), y(r.Took.Seconds()))
		default:
			fmt.Fprintf(&failed, "M%.0f %.0fl6 6m0-6l-6 6", x(at)-3, y(r.Took.Seconds())-3)
		}
	}
	fmt.Fprintf(svg, `<path d="%s" stroke="#0072b2" stroke-width="3" stroke-linecap="round"/>`+"\n"+`<path d="%s" stroke="#d55e00"/>`+"\n", &succeeded, &failed)
}
