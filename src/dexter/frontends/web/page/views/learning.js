export const title = "Learning";
export async function show() {}
