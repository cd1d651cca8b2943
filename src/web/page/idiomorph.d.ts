// The part of vendor/idiomorph.min.js that page.js uses.

declare const Idiomorph: {
  morph(
    shown: Element,
    next: Element,
    options: {
      callbacks: {
        beforeNodeMorphed(shown: Node, next: Node): boolean;
        beforeAttributeUpdated(name: string): boolean;
      };
    },
  ): void;
};
