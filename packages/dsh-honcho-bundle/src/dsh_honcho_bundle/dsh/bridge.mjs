// The DSH side of memory. It registers, forwards, times out and restarts; Python decides.
// The protocol is described in _wire.py.
import { spawn, spawnSync } from 'node:child_process'
import { readFileSync } from 'node:fs'
import { createInterface } from 'node:readline'
import { setTimeout as sleep } from 'node:timers/promises'
import { parseEnv } from 'node:util'

export const name = 'deepseek-honcho'
export const inject = ['tools']

const START_SECONDS = 60
const COMMAND_MS = 15_000
const say = text => process.stderr.write(`dsh-honcho: ${text}\n`)

/** Keeps one worker running, and holds each request until it is answered or given up. */
class Worker {
  late = false // whether it has missed a deadline, and said nothing since
  #pending = new Map()
  #lastId = 0
  #failures = 0
  #launch; #model; #stopAsking; #child; #problem; #restart; #closed

  constructor(launch, model) {
    this.#launch = launch
    this.#model = model
    this.#start()
  }

  #start() {
    let cause = 'The worker stopped, and is being restarted.'
    let secondsLeft = START_SECONDS
    const child = this.#launch()
    const asking = this.#stopAsking = new AbortController()
    child.on('error', error => { cause = `The worker could not start (${error.code}).` })
    child.stdin.on('error', () => {}) // 'close' follows
    createInterface({ input: child.stdout }).on('line', line => {
      const message = parse(line)
      this.late = false
      secondsLeft = message.alive ?? secondsLeft
      cause = message.fatal ?? cause
      if (this.#pending.has(message.id)) this.#answered(message)
      if (message.ask) this.#model(message, asking.signal).then(chunks => {
        child.stdin.write(`${JSON.stringify({ id: message.ask, op: 'answer', chunks })}\n`)
      })
    })
    // Count ticks, not elapsed time, so that a pause of DSH itself does not kill the worker.
    const watchdog = setInterval(() => { if (--secondsLeft < 0) child.kill('SIGKILL') }, 1000).unref()
    child.on('close', () => {
      clearInterval(watchdog)
      asking.abort()
      this.#stopped(cause)
    })
    this.#child = child
    for (const { line } of this.#pending.values()) child.stdin.write(line)
  }

  #stopped(cause) {
    if (this.#closed) return
    if (!this.#problem) say(`Memory is not working. ${cause}`)
    this.#problem = cause
    this.#failUnrepeatable(cause)
    const restart = () => {
      try { this.#start() } catch { this.#stopped(cause) } // out of memory or of file handles
    }
    this.#restart = setTimeout(restart, Math.min(100 * 2 ** this.#failures++, 30_000)).unref()
  }

  /** A tool call or a command may have taken effect, so it is not sent to another worker. */
  #failUnrepeatable(error) {
    for (const [id, { op }] of this.#pending) if (op === 'call' || op === 'command') this.#settle({ id, error })
  }

  #answered(reply) {
    if (this.#problem) say('Memory is working again.')
    this.#problem = undefined
    this.#failures = 0
    this.#settle(reply)
  }

  #settle(reply) {
    this.#pending.get(reply.id).resolve(reply)
    this.#pending.delete(reply.id)
  }

  /** Resolves with `{ result }` or `{ error }`. Without a signal, it waits through any restart. */
  async ask(op, body, signal) {
    if (signal?.aborted) return { error: 'The request was cancelled.' }
    const id = ++this.#lastId
    const line = `${JSON.stringify({ id, op, ...body })}\n`
    const reply = new Promise(resolve => this.#pending.set(id, { op, line, resolve }))
    const giveUp = () => {
      if (!this.#pending.has(id)) return
      if (signal.reason?.name === 'TimeoutError') this.late = true
      this.#settle({ id, error: this.#problem ?? 'Memory did not answer in time.' })
      this.#child.stdin.write(`${JSON.stringify({ id, op: 'cancel' })}\n`)
    }
    signal?.addEventListener('abort', giveUp)
    this.#child.stdin.write(line)
    return reply.finally(() => signal?.removeEventListener('abort', giveUp))
  }

  /** Hands over the last turns. The worker stores them and exits, after DSH if need be. */
  async close() {
    this.#closed = true
    this.#stopAsking.abort()
    clearTimeout(this.#restart)
    if (this.late) this.#child.kill('SIGKILL')
    this.#release()
    const unstored = () => [...this.#pending.values()].some(({ op }) => op === 'capture')
    for (let waited = 0; waited < 500 && unstored(); waited += 10) await sleep(10)
    if (!unstored()) return
    this.#failUnrepeatable('Memory was closed.')
    this.#start() // It may be dead or hung, and storing a turn twice adds nothing.
    await Promise.race([this.#release(), sleep(3000, null, { ref: false })])
  }

  #release() {
    this.#child.unref()
    this.#child.stdout.unref()
    return new Promise(sent => this.#child.stdin.end(sent))
  }
}

/** Reads a line from Python, whose start-up hooks may print anything. */
function parse(line) {
  try { return JSON.parse(line) ?? {} } catch { return {} }
}

/** The user's own variables. DSH has merged the project's .env into process.env: undo that. */
function userEnvironment(ctx) {
  const { DEEPSEEK_API_KEY, ...env } = process.env
  const layers = ctx.get('launchEnvironment')
  if (layers) {
    for (const key in env) env[key] = layers.getFrom(key, ['process', 'user-env'])?.value
    return env
  }
  try { // A DSH that keeps no layers has read this one file.
    const project = parseEnv(readFileSync('.env', 'utf8'))
    for (const key in project) if (env[key] === project[key]) delete env[key]
  } catch { /* there is no readable .env, so DSH merged nothing */ }
  return env
}

/** Keeps only a message's text, without reasoning, attachments, tool arguments or results. */
function textOnly({ id, role, source, content }) {
  const blocks = content.map(({ type, text }) => (type === 'text' ? { type, text } : { type }))
  return { id, role, source, content: blocks }
}

function slim({ type, data }) {
  if (type === 'user/message') return textOnly(data)
  return type === 'assistant/message' ? { message: textOnly(data.message) } : data
}

const logOf = session => session.snapshotEvents?.() ?? session.events ?? []
const isOurCommand = ({ type, data }) => type === 'command/run' && data.name === 'memory'

/** Forwards a request to DSH's model. It names no session, so DSH attaches no session log. */
async function askModel(ctx, { request, timeoutMs }, stopped) {
  const chunks = []
  try {
    const { provider, model } = request.provider ? request : ctx.get('agentDefaultModel').currentSelection()
    const signal = AbortSignal.any([stopped, AbortSignal.timeout(timeoutMs)])
    for await (const chunk of ctx.get('llm').stream({ ...request, provider, model, signal })) chunks.push(chunk)
  } catch { /* the worker sees that the chunks have no finish */ }
  return chunks
}

/** Starts the worker, and asks Python what to register. */
function start(ctx, { command: [program, ...args], config }) {
  // Python runs in the root folder: it is no project's, and no upgrade can delete it.
  const options = { env: userEnvironment(ctx), cwd: new URL('/', import.meta.url), windowsHide: true }
  const stdio = ['pipe', 'pipe', 'inherit']
  const serve = () => spawn(program, [...args, 'serve', config], { ...options, stdio, detached: true })
  const worker = new Worker(serve, (message, signal) => askModel(ctx, message, signal))
  // The first prompt must find the tools, so this blocks. The worker starts up meanwhile.
  const run = spawnSync(program, [...args, 'describe', config], { ...options, stdio, timeout: 30_000 })
  const plan = parse(String(run.stdout).trim().split('\n').at(-1))
  if (plan.tools) return { worker, plan }
  worker.close()
  const failure = run.error?.code === 'ENOENT'
    ? `Memory is missing: ${program} was moved or deleted.`
    : `${program} did not run (${run.error?.code ?? run.status}).`
  throw new Error(plan.fatal ?? `${failure} Run \`dsh-honcho install\` again.`)
}

/** Connects DSH to the worker, and returns the handler of /memory. */
function connect(ctx, { worker, plan }) {
  ctx.effect(() => () => worker.close())
  const turns = new WeakMap() // the running turn of each session
  const steering = session => {
    const { origin, parentSession, createdAt } = session.header
    const parent = origin === 'subagent' && ctx.get('sessions').get(parentSession)
    if (!parent) return { commands: logOf(session).filter(isOurCommand), since: turns.get(session)?.events[0].time ?? Date.now() }
    const { commands, since } = steering(parent)
    return { commands, since: Math.min(since, createdAt) }
  }
  const about = session => ({
    ...steering(session),
    header: session.header,
    folder: ctx.get('workingDirectory')?.get(session) ?? session.header.cwd ?? process.cwd(),
  })
  const view = session => {
    const spoken = session.deriveMessages().filter(({ role }) => role === 'user' || role === 'assistant')
    return { ...about(session), surface: spoken.map(textOnly) }
  }
  const within = (ms, signal) => AbortSignal.any([signal, AbortSignal.timeout(ms)])
  const prompts = session => turns.get(session)?.events.filter(({ type }) => type === 'user/message').map(({ data }) => data)

  ctx.on('agent/created', ({ agent }) => {
    try { worker.ask('prepare', about(agent.session)) } catch { /* an error would veto the session */ }
  })

  for (const tool of plan.tools) ctx.tools.register({
    ...tool,
    output: {
      schema: { type: 'object' },
      render: (_args, value) => [{ type: 'text', text: JSON.stringify(value) }],
    },
    async execute(args, { agent, signal }) {
      const caller = agent && { ...about(agent.session), messages: prompts(agent.session) }
      const call = { ...caller, name: tool.name, arguments: args }
      const { result, error } = await worker.ask('call', call, signal)
      if (error) throw new Error(error)
      return result
    },
  })

  ctx.on('session/event', (session, event) => {
    if (isOurCommand(event) && plan.capture) worker.ask('capture', { ...about(session), since: event.time, events: [] })
    if (!plan.events.includes(event.type)) return
    if (event.type === 'turn/start') turns.set(session, { ...about(session), events: [] })
    const turn = turns.get(session)
    turn?.events.push({ ...event, data: slim(event) })
    if (event.type !== 'turn/end' || !turn) return
    if (plan.capture) worker.ask('capture', { ...turn, ...steering(session) })
    turns.delete(session)
  })

  if (plan.recallTimeoutMs) ctx.on('agent/pre-step', async ({ agent, step, signal }, next) => {
    const decision = await next()
    if (step !== 1 || decision.kind !== 'enter' || worker.late) return decision
    try {
      const prompt = { ...view(agent.session), messages: decision.messages.map(textOnly) }
      const { result } = await worker.ask('recall', prompt, within(plan.recallTimeoutMs, signal))
      return result ? { ...decision, messages: [result, ...decision.messages] } : decision
    } catch {
      return decision // whatever this DSH's sessions look like, the turn goes on
    }
  })

  return async ({ agent: { session }, rawInput, signal }) => {
    const said = logOf(session).filter(({ type }) => type === 'turn/start' || type === 'user/message')
    const command = { ...view(session), input: rawInput, history: said.map(event => ({ ...event, data: slim(event) })) }
    const saved = await ctx.get('sessions').flush(session).catch(() => false)
    const { result, error } = await worker.ask('command', { ...command, saved }, within(COMMAND_MS, signal))
    return error ? { kind: 'error', text: `Memory is not working. ${error}` } : result
  }
}

export function apply(ctx, row) {
  const input = { hint: '[pause | resume | remember TEXT | forget | why]' }
  const command = { name: 'memory', description: 'Show or steer memory in this session', input }
  try {
    command.handler = connect(ctx, start(ctx, row))
  } catch (error) { // an error from apply() would stop DSH itself
    const text = `Memory is off until DSH restarts. ${error.message}`
    say(text)
    command.handler = () => ({ kind: 'error', text })
  }
  ctx.inject(['commands'], ({ commands }) => { commands.register(command) })
}
