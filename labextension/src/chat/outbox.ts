/** The message that the user is writing, and those on their way. It is stored until the server has it. */

import { ServerConnection } from '@jupyterlab/services';
import { JSONExt, UUID } from '@lumino/coreutils';

import { keep, kept, keyOf, recall, remember, type Unconfirmed } from '../storage';
import type { Accepted, Image, Prompt } from '../wire';
import type { Session } from './session';

interface Message {
  text: string;
  images: Image[];
}

type Choices = Pick<Prompt, 'posture' | 'mode'>;

const MOST_UNCONFIRMED = 10;

const joined = (texts: string[]) => texts.filter(Boolean).join('\n');

export class Outbox implements Message {
  text: string;
  images: Image[];
  /** The posture is that of a chat which the next prompt starts. */
  choices: Choices;
  private sending: Message[] = [];
  private last = Promise.resolve(true);
  private unconfirmed: Unconfirmed[];

  constructor(private session: Session) {
    const { path, context } = session;
    const { text = '', unconfirmed = [] } = recall(path);
    // The tab's own comes first, since another tab may have written since.
    this.text = kept<string>(keyOf('text', path)) ?? text;
    this.unconfirmed = unconfirmed;
    this.images = kept(path) ?? [];
    this.choices = kept(keyOf('choices', path)) ?? { posture: null, mode: null };
    // A later notebook of this name must not find a wide posture chosen.
    context.disposed.connect(() => keep(keyOf('choices', session.path), null));
  }

  type(text: string): void {
    this.text = text;
    const unsent = joined([...this.sending, this].map(each => each.text));
    remember(this.session.path, { text: unsent });
    keep(keyOf('text', this.session.path), unsent || null);
    this.session.changed.emit();
  }

  attach(images: Image[]): void {
    this.images = images;
    keep(this.session.path, [...this.sending.flatMap(each => each.images), ...images]);
    this.session.changed.emit();
  }

  choose(change: Partial<Choices>): void {
    this.choices = { ...this.choices, ...change };
    keep(keyOf('choices', this.session.path), this.choices);
    this.session.changed.emit();
  }

  /** Offers a text in the input box, after whatever the user has typed there. */
  suggest(text: string): void {
    this.session.update({ listsChats: false });
    this.type(joined([this.text, text]));
    this.session.inputWanted.emit();
  }

  /** Sends what is in the input box, and puts it back there if that fails. */
  async submit(steers: boolean): Promise<void> {
    const { text, images } = this;
    if (text.trim()) {
      this.sending.push({ text, images });
      this.attach([]);
      this.type('');
      // A Skill is loaded when a turn starts.
      const sent = await this.prompt(text, { images, steers: steers && !text.startsWith('/') });
      this.sending.shift();
      this.attach(sent ? this.images : [...images, ...this.images]);
      this.type(sent ? this.text : joined([text, this.text]));
    }
  }

  /** One at a time, so that a second prompt joins the chat that the first one starts. */
  prompt(text: string, extras: Partial<Prompt> = {}): Promise<boolean> {
    return (this.last = this.last.then(() => this.session.attempt(() => this.post(text, extras))));
  }

  /** Takes out of the input box what did arrive, though a reload or the network lost the answer. */
  confirm(): void {
    for (const prompt of this.unconfirmed) {
      this.last = this.last.then(() => this.lookFor(prompt));
    }
  }

  /** The notebook has another path now. */
  movedFrom(path: string): void {
    remember(path, { text: '', unconfirmed: [] });
    [path, keyOf('text', path), keyOf('choices', path)].forEach(key => keep(key, null));
    this.doubt(this.unconfirmed);
    this.type(this.text);
    this.attach(this.images);
    this.choose({});
  }

  private doubt(unconfirmed: Unconfirmed[]): void {
    this.unconfirmed = unconfirmed.slice(-MOST_UNCONFIRMED);
    remember(this.session.path, { unconfirmed: this.unconfirmed });
  }

  private async lookFor(prompt: Unconfirmed): Promise<boolean> {
    const { session } = this;
    const { id, chat, text, images } = prompt;
    const found = await session.request<Accepted>('GET', 'prompts', undefined, { id }).catch(error => {
      return error instanceof ServerConnection.ResponseError && error.response.status === 404
        ? null
        : undefined;
    });
    if (found && this.unconfirmed.includes(prompt)) {
      this.type(`\n${this.text}\n`.replace(`\n${text}\n`, '\n').slice(1, -1));
      this.attach(this.images.filter(({ data }) => !images.includes(data.length)));
      this.follow(chat, found);
    }
    if (found !== undefined) {
      this.doubt(this.unconfirmed.filter(other => other !== prompt));
    }
    return !!found;
  }

  private async post(text: string, extras: Partial<Prompt>): Promise<void> {
    const { session } = this;
    const { chat } = session;
    const { images = [], instead_of = null } = extras;
    const content = { text, images: images.map(({ data }) => data.length), instead_of };
    // Under the same id it starts nothing twice.
    const earlier = this.unconfirmed.find(other => JSONExt.deepEqual({ ...other }, { ...other, ...content }));
    const { id = earlier?.id ?? UUID.uuid4() } = extras;
    this.doubt([...this.unconfirmed.filter(other => other !== earlier), { id, chat, ...content }]);
    const accepted = await session.request<Accepted>('POST', 'prompts', {
      id,
      text,
      chat,
      mode: this.choices.mode,
      selected_cell: session.views[0]?.content.activeCell?.model.id ?? null,
      posture: chat ? null : this.choices.posture,
      images,
      steers: false,
      instead_of,
      ...extras
    } satisfies Prompt);
    this.doubt([]);
    this.follow(chat, accepted);
  }

  /** Unless the user has gone to another chat meanwhile. */
  private follow(from: string | null, { chat }: Accepted): void {
    if (this.session.chat === from) {
      this.session.choose(chat);
    }
  }
}
