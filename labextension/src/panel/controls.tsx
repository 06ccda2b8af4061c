/** Small controls that the panel's parts share. */

import { Dialog, showDialog } from '@jupyterlab/apputils';
import { Button, caretRightIcon, type LabIcon } from '@jupyterlab/ui-components';
import React, { useEffect, useRef, useState, type ReactNode } from 'react';

import { useTrans } from './context';
import { duration } from './format';

export function IconButton(props: { icon: LabIcon; label: string; pressed?: boolean; onClick: () => void }) {
  const { icon, label, pressed, onClick } = props;
  return (
    <button
      type="button"
      className="oa-icon-button"
      title={label}
      aria-label={label}
      aria-pressed={pressed}
      onClick={onClick}
    >
      <icon.react tag="span" />
    </button>
  );
}

interface ActionProps {
  children: ReactNode;
  look?: 'primary' | 'plain' | 'warn' | 'link';
  title?: string;
  type?: 'button' | 'submit';
  /** It ignores clicks, and can keep the focus, which a browser's own disabled button drops. */
  disabled?: boolean;
  pressed?: boolean;
  autoFocus?: boolean;
  /** The button is disabled until a promise that this returns has settled. */
  onClick?: () => unknown;
}

export function ActionButton({
  look = 'plain',
  type = 'button',
  pressed,
  disabled,
  onClick,
  ...rest
}: ActionProps) {
  const [waits, setWaits] = useState(false);
  const click = (event: React.MouseEvent) => {
    if (disabled || waits) {
      return event.preventDefault();
    }
    const work = onClick?.();
    if (work instanceof Promise) {
      setWaits(true);
      void work.finally(() => setWaits(false));
    }
  };
  return (
    <Button
      {...rest}
      type={type}
      className={`oa-button oa-mod-${look}`}
      aria-pressed={pressed}
      aria-disabled={disabled || waits || undefined}
      onClick={click}
    />
  );
}

/** Asks in place. The button that was pressed keeps the focus, and takes it back. */
export function CancelButton(props: {
  label: string;
  confirmation: string;
  onConfirm: () => Promise<unknown>;
}) {
  const trans = useTrans();
  const [asks, setAsks] = useState(false);
  return (
    <>
      <ActionButton onClick={() => setAsks(!asks)}>{asks ? trans.__('Keep it') : props.label}</ActionButton>
      {asks && (
        <ActionButton look="warn" onClick={() => props.onConfirm().then(() => setAsks(false))}>
          {props.confirmation}
        </ActionButton>
      )}
    </>
  );
}

/** The `autoFocus` of a button that a form has stood in for, so that the keyboard comes back to its place. */
export function useFormClosed(isOpen: boolean): boolean {
  const wasOpen = useRef(false);
  useEffect(() => void (wasOpen.current = isOpen));
  return wasOpen.current && !!document.activeElement?.closest('.oa-panel form');
}

/** Before something is destroyed. Enter alone does not agree. */
export async function agrees(title: string, body: string, label: string): Promise<boolean> {
  const buttons = [Dialog.cancelButton(), Dialog.warnButton({ label })];
  return (await showDialog({ title, body, buttons, defaultButton: 0 })).button.accept;
}

interface FoldProps {
  summary: ReactNode;
  children: ReactNode;
  className?: string;
  /** Each new value opens it. */
  opener?: object | null;
}

/** Its content is rendered only while it is open. */
export function Fold({ summary, children, className = '', opener }: FoldProps) {
  const [open, setOpen] = useState(false);
  useEffect(() => setOpen(open => open || !!opener), [opener]);
  return (
    <details
      className={`oa-fold ${className}`}
      open={open}
      onToggle={event => setOpen(event.currentTarget.open)}
    >
      <summary>
        <caretRightIcon.react tag="span" className="oa-caret" />
        {summary}
      </summary>
      {open && <div className="oa-fold-body">{children}</div>}
    </details>
  );
}

const intoView = (element: HTMLElement | null) => element?.scrollIntoView({ block: 'nearest' });

interface NoticeProps {
  level?: 'info' | 'success' | 'warning' | 'error';
  role?: React.AriaRole;
  /** It scrolls into view, as the outcome at the end of a long form must. */
  reveals?: boolean;
  children: ReactNode;
}

export function Notice({
  level = 'info',
  role = level === 'error' ? 'alert' : undefined,
  reveals,
  children
}: NoticeProps) {
  return (
    <div className={`oa-notice oa-mod-${level}`} role={role} ref={reveals ? intoView : undefined}>
      {children}
    </div>
  );
}

export function Failure({ error }: { error: string | undefined }) {
  return error ? (
    <Notice level="error" reveals>
      {error}
    </Notice>
  ) : null;
}

export function Bullets({ items }: { items: ReactNode[] }) {
  return items.length ? (
    <ul className="oa-list">
      {items.map((item, index) => (
        <li key={index}>{item}</li>
      ))}
    </ul>
  ) : null;
}

export function Rows({ rows }: { rows: [ReactNode, ReactNode][] }) {
  return (
    <table className="oa-rows">
      <tbody>
        {rows.map(([name, value], index) => (
          <tr key={index}>
            <th scope="row">{name}</th>
            <td>{value}</td>
          </tr>
        ))}
      </tbody>
    </table>
  );
}

export function Clock({ since }: { since: number }) {
  const [now, setNow] = useState(Date.now);
  useEffect(() => {
    const timer = window.setInterval(() => setNow(Date.now()), 1000);
    return () => window.clearInterval(timer);
  }, []);
  return <span role="timer">{duration(useTrans(), Math.floor(now / 1000 - since))}</span>;
}

interface LatestProps<Item> {
  items: readonly Item[];
  page: number;
  /** The index before which the first page does not reach. */
  earliest?: number;
  /** The index of an item to show however early it is. */
  pinned: number;
  label: (hidden: number) => string;
  children: (item: Item, index: number) => ReactNode;
}

/** The last page of a long list, with a button for the page before. */
export function Latest<Item>({ items, page, earliest = 0, pinned, label, children }: LatestProps<Item>) {
  const [added, setAdded] = useState(0);
  const first = Math.max(0, Math.max(earliest, items.length - page) - added);
  const early = pinned >= 0 && pinned < first ? [children(items[pinned], pinned)] : [];
  const more = first > 0 && (
    <ActionButton key="more" look="link" onClick={() => setAdded(added + page)}>
      {label(first)}
    </ActionButton>
  );
  return <>{[...early, more, ...items.slice(first).map((item, index) => children(item, first + index))]}</>;
}
