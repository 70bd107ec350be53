// A stand-in for DeepSeek RLM: one IPython kernel for each DSH session, behind the tool `ipython`.
import { spawn } from 'node:child_process'
import { randomUUID } from 'node:crypto'
import { mkdirSync } from 'node:fs'
import { join } from 'node:path'
import { createInterface } from 'node:readline'
import { fileURLToPath } from 'node:url'

export const name = 'rlm-stand-in'
export const inject = ['tools']

const RELAY = fileURLToPath(new URL('relay.py', import.meta.url))
const SESSION_ID = /^[A-Za-z0-9][A-Za-z0-9._-]{0,199}$/

export function apply(ctx, { python, artifactRoot }) {
  const kernels = new Map()
  ctx.effect(() => () => kernels.forEach(kernel => kernel.stop()))

  function start(id) {
    if (!SESSION_ID.test(id)) throw new Error('This session id cannot name a folder.')
    const cwd = join(artifactRoot, 'sessions', id)
    mkdirSync(cwd, { recursive: true, mode: 0o700 })
    // Nothing is inherited, so no key is.
    const env = { RLM_SESSION_DIR: cwd }
    const relay = spawn(python, ['-I', RELAY], { cwd, env, stdio: ['pipe', 'pipe', 'inherit'] })
    const lines = createInterface({ input: relay.stdout })[Symbol.asyncIterator]()
    for (const source of [relay, relay.stdin]) source.on('error', () => {}) // `ask` reports it
    const kernel = {
      async ask(message) {
        relay.stdin.write(`${JSON.stringify(message)}\n`)
        const { value, done } = await lines.next()
        if (!done) return JSON.parse(value)
        kernels.delete(id)
        throw new Error('The kernel stopped. The next cell starts a new one.')
      },
      stop() { relay.kill() },
    }
    kernels.set(id, kernel)
    return kernel
  }

  ctx.tools.register({
    name: 'ipython',
    description: 'Run Python in this session\'s IPython kernel, which keeps its variables. '
      + '`await dsh_tools.call(name, arguments)` runs another tool, and gives `isError` and `value`.',
    parameters: { type: 'object', properties: { code: { type: 'string' } }, required: ['code'] },
    output: { schema: { type: 'object' }, render: (_args, { output }) => [{ type: 'text', text: output }] },
    async execute({ code }, { agent, callId, token, signal }) {
      const { id } = agent.session.header
      const kernel = kernels.get(id) ?? start(id)
      signal.addEventListener('abort', kernel.stop)
      try {
        let reply = await kernel.ask({ code: String(code) })
        while (reply.call) {
          // As the same agent and through DSH's tool runtime, so that DSH's policy applies.
          const { isError, value, content } = await ctx.tools.execute({
            name: reply.call.name, arguments: reply.call.arguments,
            callId: randomUUID(), rootCallId: callId, agent, parent: token, signal,
          })
          reply = await kernel.ask({ isError, value: value ?? null, content })
        }
        return reply
      } finally {
        signal.removeEventListener('abort', kernel.stop)
      }
    },
  })
}
