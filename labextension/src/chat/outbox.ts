/** The message that the user is writing, and those on their way. It is stored until the server has it. */

import { UUID } from '@lumino/coreutils';

import { keep, kept, keyOf, recall, remember, type Message } from '../storage';
import type { Accepted, Image, Prompt } from '../wire';
import type { Session } from './session';

type Choices = Pick<Prompt, 'posture' | 'mode'>;

const NO_CHOICES: Choices = { posture: null, mode: null };

const imagesOf = ({ id }: Message) => kept<Image[]>(keyOf('images', id)) ?? [];
const contentOf = (text: string, { images, instead_of }: Partial<Prompt>) =>
  JSON.stringify([text, images, instead_of]);
const joined = (texts: string[]) => texts.filter(Boolean).join('\n');

export class Outbox {
  text: string;
  images: Image[];
  /** The posture is that of a chat which the next prompt starts. */
  choices: Choices;
  private sending: Message[];
  private beforeReload: Message[];
  private last = Promise.resolve(true);
  private unconfirmed: { id: string; content: string } | null = null;

  constructor(private session: Session) {
    const { path } = session;
    const { text = '', sending = [] } = recall(path);
    // Another tab may have written since.
    this.text = kept<string>(keyOf('text', path)) ?? text;
    this.sending = sending;
    this.beforeReload = [...sending];
    this.images = kept(path) ?? [];
    this.choices = kept(keyOf('choices', path)) ?? NO_CHOICES;
    // Another notebook of this name must not find a wide posture chosen.
    session.context.disposed.connect(() => keep(keyOf('choices', session.path), null));
  }

  type(text: string): void {
    this.text = text;
    remember(this.session.path, { text, sending: this.sending });
    keep(keyOf('text', this.session.path), text || null);
    this.session.changed.emit();
  }

  attach(images: Image[]): void {
    this.images = images;
    keep(this.session.path, images.length ? images : null);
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
  submit(steers: boolean): void {
    const { text, images } = this;
    if (text.trim()) {
      const message = { id: this.idFor(text, { images }), text };
      this.sending = [...this.sending, message];
      this.attach([]);
      keep(keyOf('images', message.id), images);
      this.type('');
      // A Skill is loaded when a turn starts.
      const extras = { id: message.id, images, steers: steers && !text.startsWith('/') };
      void this.prompt(text, extras).then(arrived => this.settle(message, arrived));
    }
  }

  /** Puts back what an earlier page was sending, unless the server has it. */
  recover(): void {
    for (const message of this.beforeReload.splice(0)) {
      this.last = this.last.then(() => this.lookFor(message));
      void this.last.then(arrived => this.settle(message, arrived));
    }
  }

  /** One at a time, so that a second prompt joins the chat that the first one starts. */
  prompt(text: string, extras: Partial<Prompt> = {}): Promise<boolean> {
    const id = extras.id ?? this.idFor(text, extras);
    const posted = () => this.session.attempt(() => this.post(text, { ...extras, id }));
    return (this.last = this.last.then(posted).then(arrived => {
      this.unconfirmed = arrived ? null : { id, content: contentOf(text, extras) };
      return arrived;
    }));
  }

  /** The notebook has another path now. */
  movedFrom(path: string): void {
    remember(path, { text: '', sending: [] });
    [path, keyOf('text', path), keyOf('choices', path)].forEach(key => keep(key, null));
    this.type(this.text);
    this.attach(this.images);
    this.choose({});
  }

  /** A request whose answer was lost may have arrived; under the same id it starts nothing twice. */
  private idFor(text: string, extras: Partial<Prompt>): string {
    const { unconfirmed } = this;
    this.unconfirmed = null;
    return unconfirmed?.content === contentOf(text, extras) ? unconfirmed.id : UUID.uuid4();
  }

  private settle(message: Message, arrived: boolean): void {
    const images = imagesOf(message);
    keep(keyOf('images', message.id), null);
    this.sending = this.sending.filter(other => other !== message);
    if (arrived) {
      remember(this.session.path, { sending: this.sending });
    } else {
      this.attach([...images, ...this.images]);
      this.type(joined([message.text, this.text]));
    }
  }

  private async lookFor(message: Message): Promise<boolean> {
    const { session } = this;
    const { id, text } = message;
    try {
      const { chat } = await session.request<Accepted>('GET', 'prompts', undefined, { id });
      session.choose(session.chat ?? chat);
      return true;
    } catch {
      this.unconfirmed = { id, content: contentOf(text, { images: imagesOf(message) }) };
      return false;
    }
  }

  private async post(text: string, extras: Partial<Prompt> & Pick<Prompt, 'id'>): Promise<void> {
    const { session } = this;
    const { chat } = session;
    const accepted = await session.request<Accepted>('POST', 'prompts', {
      text,
      chat,
      mode: this.choices.mode,
      selected_cell: session.views[0]?.content.activeCell?.model.id ?? null,
      posture: chat ? null : this.choices.posture,
      images: [],
      steers: false,
      instead_of: null,
      ...extras
    } satisfies Prompt);
    if (session.chat === chat) {
      session.choose(accepted.chat);
    }
  }
}
