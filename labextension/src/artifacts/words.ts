/** Sizes, times and producers in words. */

import { Time } from '@jupyterlab/coreutils';
import type { TranslationBundle } from '@jupyterlab/translation';

import type { Roster } from '../children/roster';
import type { Version } from '../wire';

const UNITS = ['byte', 'kilobyte', 'megabyte', 'gigabyte', 'terabyte'];

export function size(bytes: number): string {
  const power = Math.min(UNITS.length - 1, Math.floor(Math.log10(bytes || 1) / 3));
  const unitDisplay = power ? 'short' : 'long';
  const format = { style: 'unit', unit: UNITS[power], unitDisplay, maximumSignificantDigits: 3 } as const;
  return (bytes / 1000 ** power).toLocaleString(undefined, format);
}

export function sizeAndAge(trans: TranslationBundle, { content, time, found }: Version): string {
  const what = content ? size(content.size) : trans.__('Deleted');
  return found ? what : `${what} · ${Time.formatHuman(new Date(time * 1000), 'short')}`;
}

export const isWorktree = (scratch: string): boolean => scratch.startsWith('run-');

export function origin(
  trans: TranslationBundle,
  { producer, found, scratch }: Version,
  roster: Roster
): string {
  if (!producer) {
    return found ? trans.__('As it was found') : trans.__('Producer unknown');
  }
  if (producer.inferred) {
    return producer.by === 'user'
      ? trans.__('Your cell or another program')
      : trans.__('A cell of turn %1 or another program', producer.turn);
  }
  if (producer.by === 'user') {
    return producer.generation ? trans.__('Your cell') : trans.__('Restored by you');
  }
  if (producer.frame !== 'root') {
    const name = roster.get(producer.frame)?.name ?? trans.__('A child');
    return scratch && !isWorktree(scratch) ? trans.__('%1, in its own folder', name) : name;
  }
  return producer.by === 'cell'
    ? trans.__('A cell of turn %1', producer.turn)
    : trans.__('A tool of turn %1', producer.turn);
}
