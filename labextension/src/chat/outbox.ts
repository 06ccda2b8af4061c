/** The message that the user is writing, and those on their way. It is stored until the server has it. */

import { UUID } from '@lumino/coreutils';

import { keep, kept, recall, remember } from '../storage';
import type { Accepted, Image, Prompt } from '../wire';
import type { Session } from './session';

interface Message {
  text: string;
  images: Image[];
}

type Choices = Pick<Prompt, 'posture' | 'mode'>;

const joined = (texts: string[]) => texts.filter(Boolean).join('\n');

export class Outbox implements Message {
  text: string;
  images: Image[];
  /** The posture is that of a chat which the next prompt starts. */
  choices: Choices;
  private sending: Message[] = [];
  private last = Promise.resolve(true);
  private unconfirmed: { id: string; content: string } | null = null;

  constructor(private session: Session) {
    this.text = recall(session.path).text ?? '';
    this.images = kept(session.path) ?? [];
    this.choices = kept(`choices ${session.path}`) ?? { posture: null, mode: null };
  }

  type(text: string): void {
    this.text = text;
    remember(this.session.path, { text: joined([...this.sending, this].map(each => each.text)) });
    this.session.changed.emit();
  }

  attach(images: Image[]): void {
    this.images = images;
    keep(this.session.path, [...this.sending.flatMap(each => each.images), ...images]);
    this.session.changed.emit();
  }

  choose(change: Partial<Choices>): void {
    this.choices = { ...this.choices, ...change };
    keep(`choices ${this.session.path}`, this.choices);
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

  /** The notebook has another path now. */
  movedFrom(path: string): void {
    remember(path, { text: '' });
    keep(path, null);
    keep(`choices ${path}`, null);
    this.type(this.text);
    this.attach(this.images);
    this.choose({});
  }

  private async post(text: string, extras: Partial<Prompt>): Promise<void> {
    const { session } = this;
    const { chat } = session;
    // A request whose answer was lost may have arrived; under the same id it starts nothing twice.
    const content = JSON.stringify([text, extras.images, extras.instead_of]);
    const prompt: Prompt = {
      id: this.unconfirmed?.content === content ? this.unconfirmed.id : UUID.uuid4(),
      text,
      chat,
      mode: this.choices.mode,
      selected_cell: session.views[0]?.content.activeCell?.model.id ?? null,
      posture: chat ? null : this.choices.posture,
      images: [],
      steers: false,
      instead_of: null,
      ...extras
    };
    this.unconfirmed = { id: prompt.id, content };
    const accepted = await session.request<Accepted>('POST', 'prompts', prompt);
    this.unconfirmed = null;
    if (session.chat === chat) {
      session.choose(accepted.chat);
    }
  }
}
