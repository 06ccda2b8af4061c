/** One turn as the panel tells it, built up event by event. */

import type { Child } from '../children/roster';
import type {
  Answer,
  Asked,
  CallEnded,
  CellEnded,
  Compacted,
  Event,
  HopEnded,
  HopStarted,
  Noted,
  Observed,
  Record,
  Replied,
  RunSignalled,
  TurnEnded,
  TurnRevised,
  TurnStarted
} from '../wire';
import { NO_USAGE } from './usage';

const FINALIZE = 'finalize_response';

export type ActionState = 'running' | CellEnded['status'] | CallEnded['status'];

/** A cell or a call, or a step in which the model was only told something. */
export interface Action {
  type: 'action';
  kind: 'cell' | 'submission' | 'call' | 'reminder';
  step: number;
  title: string;
  state: ActionState;
  started: number;
  seconds?: number | null;
  cellId?: string | null;
  source?: string;
  /** JSON, as the model wrote it. */
  arguments?: string;
  error?: string;
  told?: string;
  /** SHA-256 of all that it printed, where the notebook has only a part. */
  wholeOutput?: string | null;
}

/** A message of the user's, where the model read it. */
interface Steering {
  type: 'steering';
  id: string;
  text: string;
}

/** Entries are replaced and never changed, so that a view can tell which are new. */
export type Entry = Replied | Action | Noted | Compacted | HopStarted | HopEnded | RunSignalled | Steering;

const firstLine = (source: string) => source.trim().split('\n', 1)[0];

export class Turn {
  entries: Entry[] = [];
  readonly questions = new Map<string, Asked>();
  readonly children: Child[] = [];
  readonly revisions: TurnRevised[] = [];
  /** Counts changes, for views to compare. */
  version = 0;
  briefing = '';
  usage = NO_USAGE;
  end: TurnEnded | null = null;
  ended: number | null = null;
  changedSomething = false;
  ranCells = false;
  /** A workflow's run, from a start or a resumption to its next halt. */
  isLeg = false;
  /** An early turn of a long chat, until somebody looks at it. */
  lacksSteps = false;
  private reply: Replied | null = null;
  /** The cell that the latest reply asked for, until it has a step's line. Stop may come first. */
  private unrun: { source: string } | null = null;
  /** The source of a cell that the user has just declined. It never starts, and only ends. */
  private denied: string | null = null;
  /** Where in `entries` the running actions are. */
  private open = new Map<string, number>();

  constructor(
    readonly number: number,
    readonly start: TurnStarted,
    readonly started: number,
    readonly trusted: boolean
  ) {}

  /** Whether an action is running or a question is open. */
  get busy(): boolean {
    return this.open.size + this.questions.size > 0;
  }

  add({ event, time }: Record): void {
    this.version++;
    switch (event.type) {
      case 'briefed':
        this.briefing = event.text;
        break;
      case 'replied':
        this.reply = event;
        this.unrun = event.action === 'cell' ? { source: '' } : null;
        if (event.prose.trim() || event.reply.reasoning || event.code.length) {
          this.entries.push(event);
        }
        break;
      case 'run_started':
      case 'run_resumed':
        this.isLeg = true;
        break;
      case 'run_signalled':
        // A message to a run at rest is the prompt of its next turn.
        this.entries.push(...(this.end ? [] : [event]));
        break;
      case 'hop_started':
      case 'hop_ended':
      case 'noted':
      case 'compacted':
        this.entries.push(event);
        break;
      case 'asked':
        this.questions.set(event.question.id, event);
        this.unrun &&= event.question.asker ? this.unrun : event.question;
        break;
      case 'answered':
        this.answer(event.answer);
        break;
      case 'question_withdrawn':
        this.questions.delete(event.question_id);
        break;
      case 'observed':
        this.observe(event, time);
        break;
      case 'cell_inserted':
      case 'cell_edited':
      case 'cell_deleted':
        this.changedSomething = true;
        break;
      case 'files_touched':
        this.changedSomething ||= event.writes.length > 0;
        break;
      case 'turn_revised':
        this.revisions.push(event);
        break;
      case 'turn_ended':
        [this.end, this.ended] = [event, time];
        this.questions.clear();
        [...this.open.keys()].forEach(key => this.finish(key, { state: 'unknown' }));
        break;
      default:
        this.act(event, time);
    }
  }

  takeSteps({ entries, briefing, ranCells, changedSomething }: Turn): void {
    this.version++;
    this.changedSomething ||= changedSomething;
    Object.assign(this, { entries, briefing, ranCells, lacksSteps: false });
  }

  steer(id: string, text: string): void {
    this.version++;
    this.entries.push({ type: 'steering', id, text });
  }

  private act(event: Event, started: number): void {
    switch (event.type) {
      case 'cell_started': {
        const { step, title, source, protocol, cell_id } = event;
        if (event.origin === 'agent') {
          this.ranCells ||= !protocol;
          const kind = protocol ? 'submission' : 'cell';
          this.begin(`cell ${cell_id}`, {
            kind,
            step,
            title,
            source,
            started,
            cellId: protocol ? null : cell_id
          });
        }
        break;
      }
      case 'cell_ended': {
        const { status: state, seconds, error, whole_output: wholeOutput } = event;
        const key = `cell ${event.cell_id}`;
        if (event.origin === 'agent') {
          const { denied } = this;
          this.denied = null;
          if (!this.open.has(key)) {
            this.begin(key, {
              kind: 'cell',
              step: event.step,
              title: firstLine(denied ?? ''),
              source: denied ?? '',
              started
            });
          }
          this.finish(key, {
            state: denied && state === 'not_run' ? 'denied' : state,
            seconds,
            error,
            wholeOutput
          });
        }
        break;
      }
      case 'call_started': {
        const { step, title, call, cell_id: cellId } = event;
        this.begin(`call ${call.id}`, {
          kind: 'call',
          step,
          title,
          started,
          cellId,
          arguments: call.arguments
        });
        break;
      }
      case 'call_ended': {
        const { step, result, status: state, seconds } = event;
        const key = `call ${result.call_id}`;
        const submits = result.name === FINALIZE;
        if (!this.open.has(key) && !(submits && result.ok)) {
          const call = this.reply?.reply.calls.find(call => call.id === result.call_id);
          const title = result.name.replaceAll('_', ' ');
          this.begin(key, {
            kind: submits ? 'submission' : 'call',
            step,
            title,
            started,
            arguments: call?.arguments
          });
        }
        this.finish(key, { state, seconds, told: result.text });
      }
    }
  }

  private answer({ question_id, choice }: Answer): void {
    const declined = choice === 'deny' && this.reply?.action === 'cell';
    this.denied = (declined && this.questions.get(question_id)?.question.source) || null;
    this.questions.delete(question_id);
  }

  private observe({ step, text }: Observed, started: number): void {
    const index = this.entries.findLastIndex(
      entry => !('step' in entry) || entry.step !== step || (entry.type === 'action' && entry.kind !== 'call')
    );
    const entry = this.entries[index] as Entry | undefined;
    if (entry?.type === 'action' && entry.step === step) {
      this.entries[index] = { ...entry, told: [entry.told, text].filter(Boolean).join('\n\n') };
    } else if (this.unrun && this.reply?.step === step) {
      const { source } = this.unrun;
      this.begin('unrun', { kind: 'cell', step, title: firstLine(source), source, started });
      this.finish('unrun', { state: 'not_run', told: text });
    } else if (text) {
      this.entries.push({
        type: 'action',
        kind: 'reminder',
        state: 'ok',
        step,
        title: '',
        started,
        told: text
      });
    }
  }

  private begin(key: string, action: Omit<Action, 'type' | 'state'>): void {
    this.unrun = null;
    this.open.set(key, this.entries.push({ ...action, type: 'action', state: 'running' }) - 1);
  }

  private finish(key: string, outcome: Partial<Action>): void {
    const index = this.open.get(key);
    if (index !== undefined) {
      this.entries[index] = { ...(this.entries[index] as Action), ...outcome };
      this.open.delete(key);
    }
  }
}
