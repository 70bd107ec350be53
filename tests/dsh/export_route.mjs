// A test plugin: stands in for the web server, with which DSH's export registers its route.
import { writeFileSync } from 'node:fs'

export const name = 'test-export-route'
export const inject = ['commands']

export function apply(ctx, { file }) {
  let route
  ctx.provide('connection', { fetch: { register(given) { route = given } } })
  ctx.commands.register({
    name: 'download',
    description: 'Saves the export of the session with this id.',
    async handler({ rawInput }) {
      const url = `http://localhost${route.path}?sessionId=${rawInput.trim()}&includeDescendants=true`
      const response = await route.fetch(new Request(url))
      if (!response.ok) return { kind: 'error', text: await response.text() }
      writeFileSync(file, await response.bytes())
      return { kind: 'success', text: 'Saved.' }
    },
  })
}
