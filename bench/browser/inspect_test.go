//go:build browser && linux

package browser

import (
	"flag"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/chromedp/chromedp"
)

var screenshots = flag.String("screenshots", "", "save screenshots in this `directory`")

// inspect checks what must hold of every page, and saves a screenshot if asked.
func (b *tab) inspect(name string) {
	b.t.Helper()
	if over := evaluate[int](b, `document.documentElement.scrollWidth - document.documentElement.clientWidth`); over > 0 {
		b.t.Errorf("%s is %d pixels wider than the screen", name, over)
	}
	if over := evaluate[int](b, `innerWidth < 1000 ? 0 : Math.max(0, ...[...document.querySelectorAll('.scroll')].map(e => e.scrollWidth - e.clientWidth))`); over > 0 {
		b.t.Errorf("%s has a table that is cut by %d pixels on a wide screen", name, over)
	}
	if text, _ := b.read("body"); regexp.MustCompile(`undefined|NaN|\[object|Infinity|cannot be loaded`).MatchString(text) {
		b.t.Errorf("%s shows a broken value:\n%.2000s", name, text)
	}
	if nameless := evaluate[string](b, `[...document.querySelectorAll('a, button, input, select, textarea')]
		.filter(e => !e.ariaLabel && !e.labels?.length && !(e.matches('a, button') && e.textContent.trim())).map(e => e.outerHTML).join()`); nameless != "" {
		b.t.Errorf("%s has controls with no name: %s", name, nameless)
	}
	if hidden := evaluate[string](b, `[...document.querySelectorAll('dialog[open] footer button')]
		.filter(e => (r => r.top < 0 || r.left < 0 || r.bottom > innerHeight || r.right > innerWidth)(e.getBoundingClientRect())).map(e => e.textContent).join()`); hidden != "" {
		b.t.Errorf("%s has buttons off the screen: %s", name, hidden)
	}
	if over := evaluate[int](b, `Math.max(0, ...[...document.querySelectorAll(innerWidth < 1000 ? 'dialog[open], .scroll:has(.cards)' : 'dialog[open]')].map(e => e.scrollWidth - e.clientWidth))`); over > 0 {
		b.t.Errorf("%s has a dialog or a table that is cut by %d pixels", name, over)
	}
	if *screenshots != "" {
		if b.screen == phone {
			name += "-phone"
		}
		image, err := chromedp.Run(b.ctx, chromedp.CaptureScreenshot())
		must(b.t, err)
		must(b.t, os.MkdirAll(*screenshots, 0o755))
		must(b.t, os.WriteFile(filepath.Join(*screenshots, strings.ToLower(name)+".png"), image, 0o644))
	}
}

// inspectThemes inspects the page in both themes.
func (b *tab) inspectThemes(name string) {
	b.t.Helper()
	b.do(chromedp.MouseEvent(chromedp.MouseMoved, 0, 0))
	evaluate[bool](b, `!scrollTo(0, 0)`)
	b.prefer("dark")
	b.inspect(name + "-dark")
	b.prefer("light")
	b.inspect(name + "-light")
}

// inspectAll is inspectThemes, and also on a phone if the page is not on one.
func (b *tab) inspectAll(name string) {
	b.t.Helper()
	b.inspectThemes(name)
	if b.screen == desktop {
		b.resize(phone.width, phone.height)
		b.inspect(name + "-narrow")
		b.resize(desktop.width, desktop.height)
	}
}
