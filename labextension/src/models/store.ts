/** The user's model profiles, as the server last described them. */

import type { TranslationBundle } from '@jupyterlab/translation';
import { Signal } from '@lumino/signaling';

import { messageOf, type Request } from '../api';
import type { LocalStatus, ModelNames, ModelsView, ProfileForm, ProfileView, Trial } from '../wire';

const POLL_MILLISECONDS = 400;

export class ModelStore {
  readonly changed = new Signal<this, void>(this);
  view: ModelsView | undefined;
  error = '';

  constructor(
    private request: Request,
    private trans: TranslationBundle
  ) {}

  /** `null` when no model is set, and `undefined` while loading. */
  get current(): ProfileView | null | undefined {
    const { view } = this;
    if (!view) {
      return this.error ? null : undefined;
    }
    return view.profiles.find(profile => profile.settings.name === view.current) ?? null;
  }

  async refresh(): Promise<void> {
    try {
      await this.update('GET', 'models');
    } catch (error) {
      this.error = messageOf(error);
      this.changed.emit();
    }
  }

  save(form: ProfileForm): Promise<void> {
    return this.update('PUT', 'models/profiles', form);
  }

  remove(name: string): Promise<void> {
    return this.update('DELETE', `models/profiles?name=${encodeURIComponent(name)}`);
  }

  choose(name: string, reasoning: string | null): Promise<void> {
    return this.update('PUT', 'models/current', { name, reasoning });
  }

  async list(form: ProfileForm): Promise<string[]> {
    return (await this.request<ModelNames>('POST', 'models/listing', form)).names;
  }

  async test(form: ProfileForm, onProgress: (message: string) => void): Promise<Trial> {
    if (form.settings.provider === 'local') {
      // A download may take longer than a proxy lets one request last.
      let status = await this.request<LocalStatus>('POST', 'models/local', form);
      while (status.state === 'starting') {
        onProgress(status.message);
        await new Promise(resolve => setTimeout(resolve, POLL_MILLISECONDS));
        status = await this.request<LocalStatus>('GET', 'models/local');
      }
      if (status.state !== 'ready') {
        const message = status.state === 'failed' ? status.message : this.trans.__('Cancelled.');
        return { ok: false, message, traits: null };
      }
    }
    onProgress(this.trans.__('Asking the model…'));
    return this.request<Trial>('POST', 'models/test', form);
  }

  async testSaved(name: string): Promise<Trial> {
    const trial = await this.request<Trial>('POST', `models/test?name=${encodeURIComponent(name)}`);
    await this.refresh();
    return trial;
  }

  async stopLocal(): Promise<void> {
    await this.request('DELETE', 'models/local');
  }

  private async update(method: string, route: string, body?: unknown): Promise<void> {
    this.view = await this.request<ModelsView>(method, route, body);
    this.error = '';
    this.changed.emit();
  }
}
