// The DSH side of memory. It registers, forwards, times out and restarts; Python decides.
// The protocol is described in _wire.py.
import { spawn, spawnSync } from 'node:child_process'
import { readFileSync } from 'node:fs'
import { createInterface } from 'node:readline'
import { setTimeout as sleep } from 'node:timers/promises'
import { parseEnv } from 'node:util'

export const name = 'deepseek-honcho'
export const inject = ['tools']

const PATIENCE_MS = 10_000 // a worker that ignores a ping for this long is hung
const TURN_EVENTS = new Set(['user/message', 'assistant/message', 'working-directory/change', 'turn/end'])
const say = text => process.stderr.write(`dsh-honcho: ${text}\n`)
const textOnly = ({ id, role, source, content }) =>
  ({ id, role, source, content: content.map(({ type, text }) => (type === 'text' ? { type, text } : { type })) })

/** The user's own variables. DSH has merged the project's .env into process.env: undo that. */
function userEnvironment(ctx) {
  const layers = ctx.get('launchEnvironment')
  let project = {} // a DSH that keeps no layers has read this one file
  try { if (!layers) project = parseEnv(readFileSync('.env', 'utf8')) } catch { /* nor could DSH read it */ }
  const own = key => (layers ? layers.getFrom(key, ['process', 'user-env'])?.value
    : project[key] === process.env[key] ? undefined : process.env[key])
  return Object.fromEntries(Object.keys(process.env).filter(key => key !== 'DEEPSEEK_API_KEY').map(key => [key, own(key)]))
}

/** Keeps one worker running, and holds each request until it is answered or given up. */
class Worker {
  #launch; #child; #restart; #problem; #ping; #closed
  #pending = new Map(); #lastId = 0; #failures = 0

  constructor(launch) { this.#launch = launch; this.#start() }
  get unresponsive() { return this.#ping !== undefined || this.#failures > 2 }

  #start() {
    const child = this.#child = this.#launch()
    let cause = 'The worker stopped, and is being restarted.'
    child.on('error', error => { cause = `The worker could not start (${error.code}).` })
    child.stdin.on('error', () => {}) // 'close' follows
    createInterface({ input: child.stdout }).on('line', line => {
      let reply
      try { reply = JSON.parse(line) } catch { return } // Python's start-up hooks may print
      if (reply?.fatal) cause = reply.fatal
      else if (this.#pending.has(reply?.id)) this.#answered(reply)
    })
    child.on('close', () => {
      if (this.#closed) return
      if (!this.#problem) say(`Memory is not working. ${cause}`)
      this.#child = undefined
      this.#problem = cause
      // A tool call may have taken effect, so it alone is not sent again.
      for (const request of this.#pending.values()) if (request.op === 'call') request.settle({ error: cause })
      this.#restart = setTimeout(() => this.#start(), Math.min(100 * 2 ** this.#failures++, 30_000)).unref()
    })
    for (const { line } of this.#pending.values()) child.stdin.write(line)
    this.#ping = clearTimeout(this.#ping)
  }

  #answered(reply) {
    if (this.#problem) say('Memory is working again.')
    this.#problem = undefined
    this.#failures = 0
    this.#pending.get(reply.id).settle(reply)
  }

  #checkPulse() {
    const child = this.#child
    if (this.#ping || !child) return
    const ping = this.#ping = setTimeout(() => child.kill('SIGKILL'), PATIENCE_MS).unref()
    this.ask('ping').then(() => { clearTimeout(ping); if (this.#ping === ping) this.#ping = undefined })
  }

  /** Resolves with `{ result }` or `{ error }`. Without a signal, it waits through any restart. */
  ask(op, body, signal) {
    const id = ++this.#lastId
    const line = `${JSON.stringify({ id, op, ...body })}\n`
    return new Promise(resolve => {
      const overdue = setTimeout(() => this.#checkPulse(), PATIENCE_MS).unref()
      const settle = reply => { this.#pending.delete(id); clearTimeout(overdue); signal?.removeEventListener('abort', giveUp); resolve(reply) }
      const giveUp = () => {
        settle({ error: this.#problem ?? 'Memory did not answer in time.' })
        this.#child?.stdin.write(`${JSON.stringify({ id, op: 'cancel' })}\n`)
        this.#checkPulse()
      }
      if (signal?.aborted) return settle({ error: 'The request was cancelled.' })
      signal?.addEventListener('abort', giveUp)
      this.#pending.set(id, { op, line, settle })
      this.#child?.stdin.write(line)
    })
  }

  /** Hands over the last turns. The worker stores them and exits, after DSH if need be. */
  async close() {
    this.#closed = true
    clearTimeout(this.#restart)
    const release = () => { this.#child?.unref(); this.#child?.stdout.unref(); return new Promise(sent => this.#child ? this.#child.stdin.end(sent) : sent()) }
    const unstored = () => [...this.#pending.values()].some(({ op }) => op === 'capture')
    if (this.#ping) this.#child?.kill('SIGKILL')
    release()
    for (let waited = 0; waited < 500 && unstored(); waited += 10) await sleep(10)
    // It may be dead or hung, and storing a turn twice adds nothing: give them to a new one too.
    if (unstored()) { this.#start(); await Promise.race([release(), sleep(3000, null, { ref: false })]) }
  }
}

function connect(ctx, { command: [program, ...args], config }) {
  const options = { env: userEnvironment(ctx), cwd: new URL('.', import.meta.url), windowsHide: true }
  const worker = new Worker(() => spawn(program, [...args, 'serve', config], { ...options, detached: true, stdio: ['pipe', 'pipe', 'inherit'] }))
  ctx.effect(() => () => worker.close())
  // The first prompt must find the tools, so this blocks. The worker starts up meanwhile.
  const described = spawnSync(program, [...args, 'describe', config], { ...options, encoding: 'utf8', timeout: 20_000, stdio: ['ignore', 'pipe', 'inherit'] })
  const { fatal, tools, capture, recallTimeoutMs } = described.stdout?.trim() ? JSON.parse(described.stdout.trim().split('\n').at(-1))
    : { fatal: `${program} did not run (${described.error?.code ?? described.status}). Run \`dsh-honcho install\` again.` }
  if (fatal) { worker.close(); throw new Error(fatal) }

  const about = session => ({ header: session.header, folder: ctx.get('workingDirectory')?.get(session) })
  const surface = session => session.deriveMessages().filter(({ role }) => role === 'user' || role === 'assistant').map(textOnly)
  for (const tool of tools) ctx.tools.register({
    ...tool,
    output: { schema: { type: 'object' }, render: (_args, value) => [{ type: 'text', text: JSON.stringify(value) }] },
    async execute(args, { agent, signal }) {
      const { result, error } = await worker.ask('call', { ...agent && about(agent.session), name: tool.name, arguments: args }, signal)
      if (error) throw new Error(error)
      return result
    },
  })

  const turns = new WeakMap()
  if (capture) ctx.on('session/event', (session, event) => {
    const { type, data } = event
    if (type === 'turn/start') turns.set(session, { ...about(session), events: [event] })
    if (!TURN_EVENTS.has(type) || !turns.has(session)) return
    const slim = type === 'user/message' ? textOnly(data) : type === 'assistant/message' ? { ...data, stream: undefined, message: textOnly(data.message) } : data
    turns.get(session).events.push({ ...event, data: slim })
    if (type === 'turn/end') { worker.ask('capture', turns.get(session)); turns.delete(session) }
  })

  if (recallTimeoutMs) ctx.on('agent/pre-step', async ({ agent: { session }, step, signal }, next) => {
    const decision = await next()
    if (step !== 1 || decision.kind !== 'enter' || worker.unresponsive) return decision
    try {
      const body = { ...about(session), messages: decision.messages.map(textOnly), surface: surface(session) }
      const { result } = await worker.ask('recall', body, AbortSignal.any([signal, AbortSignal.timeout(recallTimeoutMs)]))
      return result ? { ...decision, messages: [result, ...decision.messages] } : decision
    } catch { return decision } // whatever this DSH's sessions look like, the turn goes on
  })

  return async ({ agent: { session }, signal }) => {
    const { result, error } = await worker.ask('report', { ...about(session), surface: surface(session) }, AbortSignal.any([signal, AbortSignal.timeout(5000)]))
    return error ? { kind: 'error', text: `Memory is not working. ${error}` } : { kind: 'success', text: result }
  }
}

export function apply(ctx, row) {
  let handler
  try {
    handler = connect(ctx, row)
  } catch (error) { // an error from apply() would stop DSH itself
    const text = `Memory is off until DSH restarts. ${error.message}`
    say(text)
    handler = () => ({ kind: 'error', text })
  }
  ctx.inject(['commands'], ({ commands }) => { commands.register({ name: 'memory', description: 'Show memory status and what was last recalled', handler }) })
}
